"""The networks on four classes of PhysioNet's imagery, and int8 against float.

    MUBRIDGE_DATA=FOLDER .venv/bin/python tools/networks.py

Left and right are from runs 4, 8 and 12, feet from runs 6, 10 and 14, and rest from all. Each of
three folds holds out a run of each kind, or a third of each feet run where there are under three.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import onnxruntime
from joblib import Parallel, delayed
from scipy.stats import wilcoxon

from mubridge.bundle import Bundle
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.intake import Intake
from mubridge.pipeline import Decision, decode
from mubridge_host import band_pass
from mubridge_host.exports.onnx_models import onnx_model
from mubridge_host.models import make_estimator
from mubridge_host.periods import Period, find_periods
from mubridge_host.recording import Recording
from mubridge_host.scoring import READ_AT_SECONDS
from mubridge_host.windows import BAND_HZ, RATE_HZ, WINDOW_HOPS, WINDOW_SECONDS, cut_windows

NETWORKS = {"eegnet": "EEGNet", "shallow": "ShallowConvNet", "ensemble": "Ensemble"}
CLASSES: tuple[str, ...] = ("rest", "left", "right", "feet")
# In the feet runs T1 is both fists, which is neither learnt nor scored.
KINDS = {
    (4, 8, 12): {"T0": "rest", "T1": "left", "T2": "right"},
    (6, 10, 14): {"T0": "rest", "T2": "feet"},
}
FOLDS = 3
BIQUADS = band_pass.design(BAND_HZ, RATE_HZ)
_COMPARED_HOPS = 5  # neighbouring windows are nearly the same

#: Counts by network, by int8 or float, and by what was counted.
Tally = Counter[tuple[str, ...]]


def float_decisions(
    bundle: Bundle, recording: Recording, fixed: Sequence[Decision]
) -> list[Decision]:
    """These decisions' windows through the float ONNX model. Logits stand in for probabilities."""
    source, channels = recording.source(bundle.channels), bundle.channels
    intake = Intake(
        source.info, channels, bundle.biquads.real, np.eye(len(channels)), bundle.rate_hz
    )
    hops = [hop for chunk in source.chunks() for hop in intake.push(chunk)]
    signal = np.concatenate([hop[1] for hop in hops]).astype(np.float32)
    ends = {hop[0]: count * bundle.hop_samples for count, hop in enumerate(hops, 1)}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(onnx_model(bundle), options)

    def logits(end: int) -> list[float]:
        window = signal[end - bundle.window_samples : end].T[None]
        return np.asarray(session.run(None, {"signal": window})[0])[0].tolist()

    return [
        each._replace(probabilities=logits(ends[each.time_s])) if each.probabilities else each
        for each in fixed
    ]


def agreements(fixed: Sequence[Decision], floats: Sequence[Decision]) -> list[bool]:
    """For each valid window, whether both pick the same class."""
    return [
        bool(np.argmax(one.probabilities) == np.argmax(other.probabilities))
        for one, other in zip(fixed, floats, strict=True)
        if one.probabilities and other.probabilities
    ]


class Run:
    def __init__(self, path: Path, events: dict[str, str]) -> None:
        self.recording = Recording(path)
        self.periods = find_periods(self.recording, events)
        self.windows = cut_windows(self.recording, MOTOR_MONTAGE, BIQUADS, self.periods)
        self.targets = np.array([CLASSES.index(p.name) for p in self.periods])[self.windows.period]


@dataclass(frozen=True)
class Part:
    """A run in one fold: the periods that start in this span are tested."""

    run: Run
    start_s: float = 0.0
    end_s: float = 0.0

    def training(self) -> tuple[np.ndarray, np.ndarray]:
        """The windows that share no sample with a tested period."""
        ends, tested = self.run.windows.end_s, self.tested()
        keep = np.ones(len(ends), bool)
        if tested:
            keep = (ends <= tested[0].onset_s) | (ends - WINDOW_SECONDS >= tested[-1].end_s)
        return self.run.windows.signals[keep], self.run.targets[keep]

    def tested(self) -> list[Period]:
        return [p for p in self.run.periods if self.start_s <= p.onset_s < self.end_s]


def _paths(person: Path, numbers: Sequence[int]) -> list[Path]:
    paths = (person / f"{person.name}R{number:02d}.edf" for number in numbers)
    return [path for path in paths if path.exists()]


def _folds(person: Path) -> Iterator[list[Part]]:
    kinds = [[Run(path, KINDS[numbers]) for path in _paths(person, numbers)] for numbers in KINDS]
    for fold in range(FOLDS):
        parts = []
        for runs in kinds:
            for index, run in enumerate(runs):
                seconds = run.recording.seconds
                if len(runs) == FOLDS:
                    parts.append(Part(run, 0, seconds if index == fold else 0))
                else:
                    parts.append(Part(run, seconds * fold / FOLDS, seconds * (fold + 1) / FOLDS))
        yield parts


def _fit(model: str, parts: Sequence[Part]) -> Bundle:
    signals, targets = map(np.concatenate, zip(*(part.training() for part in parts), strict=True))
    spatial, files = make_estimator(model, device="cpu").fit(signals, targets).deploy()
    return Bundle(
        model, CLASSES, MOTOR_MONTAGE, RATE_HZ, WINDOW_HOPS, BAND_HZ, BIQUADS, spatial, files
    )


def _wins(decision: Decision, truth: str, rivals: Sequence[str]) -> bool:
    """A tie, or no valid window, loses."""
    found = dict(zip(CLASSES, decision.probabilities or [0] * len(CLASSES), strict=True))
    return all(found[truth] > found[rival] for rival in rivals if rival != truth)


def _test(bundle: Bundle, part: Part) -> Tally:
    recording, model = part.run.recording, bundle.model
    periods = [p for p in part.tested() if p.onset_s + READ_AT_SECONDS <= recording.seconds]
    source = recording.source(bundle.channels, end_s=periods[-1].end_s)
    decisions = list(decode(bundle, source))
    times = [decision.time_s for decision in decisions]
    read = [decisions[bisect_right(times, p.onset_s + READ_AT_SECONDS + 1e-6) - 1] for p in periods]
    compared = decisions[bisect_right(times, periods[0].onset_s + WINDOW_SECONDS) :: _COMPARED_HOPS]
    floats = float_decisions(bundle, recording, read + compared)
    same = agreements(compared, floats[len(read) :])
    tally: Tally = Counter({(model, "windows"): len(same), (model, "agreeing"): sum(same)})
    for period, *both in zip(periods, read, floats, strict=False):
        tally[model, period.name] += 1
        for form, decision in zip(("int8", "float"), both, strict=True):
            tally[model, form, period.name] += _wins(decision, period.name, CLASSES)
            if period.name in CLASSES[1:3]:
                tally[model, form, "side"] += _wins(decision, period.name, CLASSES[1:3])
    return tally


def evaluate(person: Path) -> Tally:
    tally: Tally = Counter()
    for parts in _folds(person):
        for model in NETWORKS:
            bundle = _fit(model, parts)
            for part in parts:
                if part.tested():
                    tally.update(_test(bundle, part))
    return tally


def _recalls(tally: Tally, model: str, form: str = "int8") -> list[float]:
    return [tally[model, form, name] / tally[model, name] for name in CLASSES]


def _balanced(tally: Tally, model: str, form: str = "int8") -> float:
    return float(np.mean(_recalls(tally, model, form)))


def _row(*cells: object) -> None:
    click.echo(f"| {' | '.join(f'{c:.1%}' if isinstance(c, float) else str(c) for c in cells)} |")


def _heading(*names: str) -> None:
    click.echo(f"\n| {' | '.join(names)} |\n{'|---' * len(names)}|")


def _print_networks(pooled: Tally) -> None:
    _heading("Network", *(name.title() for name in CLASSES))
    for model, name in NETWORKS.items():
        _row(name, *_recalls(pooled, model))
    _heading("Network", "Four classes", "In float", "Left or right", "In float", "Windows agreeing")
    for model, name in NETWORKS.items():
        sides, forms = pooled[model, "left"] + pooled[model, "right"], ("int8", "float")
        _row(
            name,
            *(_balanced(pooled, model, form) for form in forms),
            *(pooled[model, form, "side"] / sides for form in forms),
            pooled[model, "agreeing"] / pooled[model, "windows"],
        )


@click.command(help=__doc__)
@click.option("--data", envvar="MUBRIDGE_DATA", required=True, type=click.Path(path_type=Path))
@click.option("--jobs", type=int, default=-1, help="Processes.  [default: one for each core]")
def main(data: Path, jobs: int) -> None:
    hands, feet = KINDS
    people = [
        person
        for person in sorted((data / "eegmmidb").glob("S*"))
        if len(_paths(person, hands)) == FOLDS and _paths(person, feet)
    ]
    if not people:
        raise click.ClickException(f"{data}/eegmmidb has nobody with runs 4, 6, 8 and 12.")
    _heading("Person", "Feet runs", *NETWORKS.values())
    pooled: Tally = Counter()
    gains = []
    results = Parallel(jobs, return_as="generator")(map(delayed(evaluate), people))
    for person, tally in zip(people, results, strict=True):
        assert tally
        pooled.update(tally)
        gains.append(_balanced(tally, "ensemble") - _balanced(tally, "eegnet"))
        _row(person.name, len(_paths(person, feet)), *(_balanced(tally, m) for m in NETWORKS))
    _row("Pooled", "", *(_balanced(pooled, model) for model in NETWORKS))
    _, p_value = np.array(wilcoxon(gains), float)
    click.echo(
        f"\nEnsemble less EEGNet: {100 * np.mean(gains):+.1f} points a person, ahead for "
        f"{sum(gain > 0 for gain in gains)} of {len(gains)}; two-sided Wilcoxon p = {p_value:.2f}."
    )
    _print_networks(pooled)


if __name__ == "__main__":
    main()
