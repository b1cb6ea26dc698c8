"""Whole commands and Python calls as a user meets them, on usual inputs and on ten times those."""

import shlex
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import mne
import numpy as np

import mubridge_host as host
import peers
from boards import EXAMPLES
from mubridge import Bundle, Chunk, Pipeline, StreamInfo
from mubridge.electrodes import MOTOR_MONTAGE
from processes import MUBRIDGE, measure
from station_rig import StationProcess
from timings.people import EVENTS, brief_bundle, write_runs
from timings.rows import Row

_TRIALS, _PEOPLE = 8, 4
_CUES = "--events left=left,right=right,rest=rest"
_TRAIN = f"train me/1.edf me/2.edf {_CUES} -o new.mubridge"
_REPLAY = f"replay riemann.mubridge me/3.edf {_CUES}"
#: By name: the arguments, the floor and the goal in seconds.
TARGETS = {"train": (_TRAIN, 15, 5), "replay": (_REPLAY, 3, 1.5)}
_OF_ANY_SIZE = {
    "--help": "--help",
    "train --help": "train --help",
    "flash --check": f"flash {shlex.quote(str(EXAMPLES / 'pico-w-hand.toml'))} --check",
    "export": "export riemann.mubridge -o exported",
    "export, EEGNet": "export eegnet.mubridge -o exported-network",
    "import": f"import peer.tflite --channels {','.join(MOTOR_MONTAGE)} --classes rest,left,right "
    "--rate 250 --window 2 --band 8-30 -o imported.mubridge",
}
_OF_A_PERSON = {
    "inspect": "inspect me/1.edf",
    "train": _TRAIN,
    "train --model csp-lda": f"{_TRAIN} --model csp-lda",
    "train --model eegnet": f"{_TRAIN} --model eegnet",
    "replay": _REPLAY,
    "replay --report": f"{_REPLAY} --report replay.html",
}
_OF_A_COHORT = {
    "population": f"population cohort {_CUES} -o people.mubridge",
    "evaluate": f"evaluate cohort {_CUES} --jobs 1 -o scores.csv",
    "analyze": "analyze cohort --events left=left,right=right --jobs 1 -o analysis",
}


@contextmanager
def _inputs(scale: int, cohort: bool) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_runs(folder / "me", 3, scale * _TRIALS, seed=0)
        for person in range(1, cohort * scale * _PEOPLE + 1):
            write_runs(folder / f"cohort/{person}", 2, _TRIALS, seed=person)
        for model in ("riemann", "eegnet"):
            brief_bundle(model, 8).save(folder / f"{model}.mubridge")
        (folder / "peer.tflite").write_bytes(peers.eegnet_tflite(8, 250))
        yield folder


def _runs(scale: int) -> str:
    return f"runs of {2 * scale} minutes"


def target_rows(rounds: int) -> Iterator[Row]:
    with _inputs(1, cohort=False) as folder:
        for name, (line, floor, goal) in TARGETS.items():
            costs = [measure([*MUBRIDGE, *shlex.split(line)], folder) for _ in range(rounds)]
            seconds = median(cost.wall_s for cost in costs)
            yield Row(f"`{name}`", _runs(1), "s", seconds, None, None, floor, goal, True)


def _commands(lines: Mapping[str, str], size: str, folder: Path) -> Iterator[Row]:
    for name, line in lines.items():
        cost = measure([*MUBRIDGE, *shlex.split(line)], folder)
        yield Row(f"`{name}`", size, "s", cost.wall_s)
        yield Row(f"`{name}`, peak memory", size, "MB", cost.megabytes)


def _seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _calls(folder: Path) -> dict[str, Callable[[], object]]:
    first, second, third = sorted(folder.glob("me/*.edf"))
    bundle = Bundle.load(folder / "riemann.mubridge")
    raw = mne.io.read_raw_edf(third, include=list(MOTOR_MONTAGE), preload=True, verbose="ERROR")
    samples = Chunk(1e6 * np.asarray(raw.get_data()).T)
    info = StreamInfo(tuple(raw.ch_names), raw.info["sfreq"])
    epochs = mne.Epochs(raw, tmin=1, tmax=3, baseline=None, preload=True, verbose="ERROR")
    return {
        "train()": lambda: host.train([first, second], EVENTS),
        "replay()": lambda: host.replay(bundle, third, EVENTS),
        "Pipeline.push()": lambda: Pipeline(bundle, info).push(samples),
        "CspLda.fit()": lambda: host.CspLda().fit(epochs, epochs.events[:, 2]),
        "Riemann.fit()": lambda: host.Riemann(160).fit(epochs, epochs.events[:, 2]),
    }


def interface_rows() -> Iterator[Row]:
    """One run of each. The calls find their libraries already imported."""
    for scale in (1, 10):
        with _inputs(scale, cohort=True) as folder:
            if scale == 1:
                yield from _commands(_OF_ANY_SIZE, "", folder)
                start = time.perf_counter()
                with StationProcess(folder / "kit", "--simulate"):
                    yield Row("`station`, until it listens", "", "s", time.perf_counter() - start)
            yield from _commands(_OF_A_PERSON, _runs(scale), folder)
            yield from _commands(_OF_A_COHORT, f"{scale * _PEOPLE} people", folder)
            for name, call in _calls(folder).items():
                yield Row(f"`{name}`", _runs(scale), "s", _seconds(call))
