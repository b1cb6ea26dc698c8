"""Writes an hour of 64 channels at 5,000 Hz, and measures `train`, `replay` and `inspect` on it.

    .venv/bin/python tools/big_recording.py FOLDER [--kind brainvision] [--all-channels] [-- ...]

What follows `--` goes to `train`. The EEG is the simulated user's, with a cue every 8 s. A file
that is already in FOLDER is used again. Fails if a command needs 2 GB, or misses the effect.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from scipy import signal

import processes
from mubridge.atomic import atomic_write
from mubridge.emulator.user import SimulatedUser

LIMIT_MB = 2000
EVENTS = "1=rest,2=left,3=right"
CAP = (
    *("Fp1", "Fpz", "Fp2", "AF7", "AF3", "AFz", "AF4", "AF8", "FT7", "FT8", "T7", "T8", "TP7"),
    *("TP8", "TP9", "TP10", "F7", "F8", "P7", "P8", "PO7", "PO3", "POz", "PO4", "PO8", "O1"),
    *("Oz", "O2", "Iz"),
    *(row + place for row in ("F", "FC", "C", "CP", "P") for place in "531z246"),
)
_INTENTS = {1: "rest", 2: "left", 3: "right"}
_PERIOD_SECONDS = 4
_SIMULATED_HZ = 250
_STEP_UV = 0.1  # a BrainAmp's, as is its time constant
_TIME_CONSTANT_SECONDS = 10
_NOISE_UV = 1.0
_PULSE_SECONDS = 0.02


@dataclass(frozen=True)
class Plan:
    minutes: float
    rate_hz: int  #: a multiple of 250

    @property
    def codes(self) -> list[int]:
        """Each period's: rest, then a cue, with the sides balanced."""
        trials = int(60 * self.minutes / (2 * _PERIOD_SECONDS))
        cues = np.random.default_rng(0).permutation(2 + np.arange(trials) % 2)
        return [code for cue in cues.tolist() for code in (1, cue)]

    def seconds(self) -> Iterator[tuple[int, np.ndarray]]:
        """The code that starts each second, or 0, and its (samples, channels) counts."""
        user, random = SimulatedUser(CAP, _SIMULATED_HZ), np.random.default_rng(0)
        noise = random.normal(0, _NOISE_UV / _STEP_UV, (3 * self.rate_hz, len(CAP))).astype("f4")
        ramp = np.linspace(0, 1, self.rate_hz // _SIMULATED_HZ, False, dtype="f4")[:, None]
        leak = 1 - 1 / (_TIME_CONSTANT_SECONDS * _SIMULATED_HZ)
        state, last = -user.read(1), np.zeros((1, len(CAP)))
        for code in self.codes:
            user.intent = _INTENTS[code]
            for second in range(_PERIOD_SECONDS):
                slow, state = signal.lfilter(
                    [1, -1], [1, -leak], user.read(_SIMULATED_HZ), 0, state
                )
                points, last = (np.vstack([last, slow]) / _STEP_UV).astype("f4"), slow[-1:]
                fast = points[:-1, None] + ramp * np.diff(points, axis=0)[:, None]
                fast = fast.reshape(self.rate_hz, -1)
                fast += noise[random.integers(2 * self.rate_hz) :][: self.rate_hz]
                yield 0 if second else code, fast.astype("<i2")


def write_brainvision(path: Path, plan: Plan) -> None:
    """Multiplexed 16-bit samples. The header comes last, so that it stands for a whole file."""
    with atomic_write(path.with_suffix(".eeg")) as file:
        for _, counts in plan.seconds():
            file.write(counts)
    common = f"[Common Infos]\nCodepage=UTF-8\nDataFile={path.stem}.eeg\n"
    markers = "".join(
        f"Mk{index + 2}=Stimulus,S{code:3},{index * _PERIOD_SECONDS * plan.rate_hz + 1},1,0\n"
        for index, code in enumerate(plan.codes)
    )
    path.with_suffix(".vmrk").write_text(
        f"Brain Vision Data Exchange Marker File, Version 1.0\n\n{common}\n"
        f"[Marker Infos]\nMk1=New Segment,,1,1,0\n{markers}"
    )
    channels = "".join(f"Ch{n}={name},,{_STEP_UV},µV\n" for n, name in enumerate(CAP, 1))
    path.write_text(
        f"Brain Vision Data Exchange Header File Version 1.0\n\n{common}"
        f"MarkerFile={path.stem}.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\n"
        f"NumberOfChannels={len(CAP)}\nSamplingInterval={1e6 / plan.rate_hz:g}\n\n"
        f"[Binary Infos]\nBinaryFormat=INT_16\n\n[Channel Infos]\n{channels}",
        "utf-8",
    )


def _edf_header(records: int, rate_hz: int, last: str, last_samples: int) -> bytes:
    """Of one-second records that hold the cap's channels and then one called `last`."""
    count, plus = len(CAP) + 1, "EDF+C" if last == "EDF Annotations" else ""
    fields = [("0", 8), ("X X X X", 80), ("Startdate X X X X", 80), ("01.01.00", 8)]
    fields += [("00.00.00", 8), (256 * (count + 1), 8), (plus, 44), (records, 8), (1, 8)]
    fields += [(count, 4), *((name, 16) for name in (*CAP, last))]
    for eeg, other, width in (
        ("", "", 80),
        ("uV", "", 8),
        (f"{-32768 * _STEP_UV:.1f}", -32768, 8),
        (f"{32767 * _STEP_UV:.1f}", 32767, 8),
        (-32768, -32768, 8),
        (32767, 32767, 8),
        ("", "", 80),
        (rate_hz, last_samples, 8),
        ("", "", 32),
    ):
        fields += [(eeg, width)] * len(CAP) + [(other, width)]
    return "".join(str(value).ljust(width) for value, width in fields).encode()


def write_edf(path: Path, plan: Plan, trigger: bool = False) -> None:
    """The cues are EDF+ annotations, or else pulses on a stimulus channel."""
    last = ("Trigger", plan.rate_hz) if trigger else ("EDF Annotations", 32)
    pulse = np.arange(plan.rate_hz) < _PULSE_SECONDS * plan.rate_hz
    with atomic_write(path) as file:
        file.write(_edf_header(_PERIOD_SECONDS * len(plan.codes), plan.rate_hz, *last))
        for second, (code, counts) in enumerate(plan.seconds()):
            file.write(counts.T.tobytes())
            notes = f"+{second}\x14\x14\0" + (f"+{second}\x14{code}\x14\0" if code else "")
            file.write((code * pulse).astype("<i2") if trigger else notes.encode().ljust(64, b"\0"))


KINDS = {
    "brainvision": (".vhdr", write_brainvision),
    "edf": (".edf", write_edf),
    "edf-trigger": (".edf", lambda path, plan: write_edf(path, plan, trigger=True)),
}


def make(folder: Path, kind: str, plan: Plan) -> Path:
    suffix, write = KINDS[kind]
    path = folder / f"{kind}-{plan.minutes:g}min-{plan.rate_hz}hz{suffix}"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write(path, plan)
    return path


def measure(*arguments: object) -> tuple[str, float]:
    """Prints what one command cost. Returns its output and its peak in MB."""
    cost = processes.measure([*processes.MUBRIDGE, *arguments])
    times = f"{cost.wall_s:7.1f} s{cost.cpu_s:7.1f} s of CPU"
    click.echo(f"{arguments[0]!s:<8}{times}{cost.megabytes:7.0f} MB")
    return cost.output, cost.megabytes


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.argument("train_options", nargs=-1)
@click.option("--kind", type=click.Choice(list(KINDS)), default="brainvision")
@click.option("--minutes", type=click.FloatRange(2), default=60)
@click.option("--all-channels", is_flag=True, help="Train on all 64, not the motor eight.")
def main(
    folder: Path, train_options: tuple[str, ...], kind: str, minutes: float, all_channels: bool
) -> None:
    path = make(folder, kind, Plan(minutes, 5000))
    bundle = path.with_suffix(".mubridge")
    chosen = ("--channels", ",".join(CAP)) if all_channels else ()
    _, inspecting = measure("inspect", path)
    trained, training = measure(
        "train", path, "--events", EVENTS, "-o", bundle, *chosen, *train_options
    )
    replayed, replaying = measure("replay", bundle, path, "--events", EVENTS, "--json")
    click.echo(trained)
    if max(inspecting, training, replaying) >= LIMIT_MB:
        raise click.ClickException(f"A command needed {LIMIT_MB} MB or more.")
    if json.loads(replayed)["trials"]["accuracy"] < 0.9:
        raise click.ClickException("The decoder missed the simulated effect.")


if __name__ == "__main__":
    main()
