"""Whether the default decoder stays honest and stays right. Fails if a check does.

MUBRIDGE_DATA=FOLDER .venv/bin/python tools/robustness.py [CHECK]... [--keep FOLDER]
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import click
import mne
import numpy as np
from scipy.stats import binomtest

import real_eeg
import yardstick
from mubridge import Bundle, Chunk, StreamInfo
from mubridge.bundle import NO_CONTROL
from mubridge.decoders.riemann import RIEMANN_FILE, RiemannModel
from mubridge.emulator.user import SimulatedUser
from mubridge_host import Learner, replay, train
from mubridge_host.calibration import record_calibration
from mubridge_host.periods import find_periods
from mubridge_host.recording import Recording
from mubridge_host.scoring import Stretch, score_commands, score_trials, wilson_interval
from real_eeg import EVENTS, IMAGERY_RUNS, run_path

SEEDS = 10
OTHER_MONTAGE = ("C3", "Cz", "C4", "FC1", "FC2", "CP1", "CP2", "C5")
_ARTEFACT_OFFSETS_S = (0, 2.7, 5.4)  # so that they fall on every part of the rest
_SHIFT_SHARE, _SHIFT_GAIN = 0.3, 0.6
#: What is measured, the result, and whether it is good enough, where there is a rule.
Row = tuple[str, str, bool]


def _pooled(work: Callable[..., Counter[Any]], data: Path, *arguments: Any) -> Counter[Any]:
    return sum(yardstick.in_parallel(work, real_eeg.imagery_people(data), *arguments), Counter())


def _scores(name: str, summary: dict[str, Any]) -> Counter[Any]:
    both = summary["trials"] | summary["control"]
    return Counter(
        {(name, k): both[k] for k in ("correct", "trials", "hits", "unwanted", "minutes")}
    )


def _score_rows(n: Counter[Any]) -> Iterator[Row]:
    for name in dict.fromkeys(name for name, _ in n):
        right, hit = (n[name, key] / n[name, "trials"] for key in ("correct", "hits"))
        rate = n[name, "unwanted"] / n[name, "minutes"]
        yield name, f"{right:.1%} right; {hit:.1%} hit at {rate:.2f} unwanted a minute", True


def _shuffled(person: Path, folder: Path) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    for seed in range(SEEDS if person.name == "S002" else 2):
        seeds = (1000 * int(person.name[1:]) + 10 * seed + run for run in (4, 8))
        runs = [real_eeg.shuffled(run_path(person, s % 10), s) for s in seeds]
        bundle = train(runs, EVENTS, population=yardstick.others(folder, person))
        group, score = person.name == "S002", bundle.training["held_out"]
        counts.update({(group, "none"): bundle.verdict == NO_CONTROL, (group, "all"): 1})
        counts.update(correct=score["correct"], trials=score["trials"])
    return counts


def _only_looks(seed: int) -> bool:
    raw = record_calibration(SimulatedUser(strength=0, seed=seed), seed=seed, looks=True)
    return train(raw, {name: name for name in EVENTS.values()}).verdict == NO_CONTROL


def _broadband(person: Path) -> Counter[Any]:
    runs = [run_path(person, run) for run in (4, 8)]
    bands = ((1, 40), (8, 30))
    audits = [train(runs, EVENTS, model="riemann", band=band).training["audit"] for band in bands]
    return Counter(broad=audits[0]["flagged"], default=audits[1]["flagged"], people=1)


def no_control(data: Path, folder: Path) -> Iterator[Row]:
    n = _pooled(_shuffled, data, folder)
    for group, name in ((True, "S002, a strong user"), (False, "the others, twice each")):
        none, total = n[group, "none"], n[group, "all"]
        yield (
            f"Left and right shuffled: {name}",
            f"no control in {none} of {total}",
            none >= 0.9 * total,
        )
    low, high = wilson_interval(n["correct"], n["trials"])
    share = n["correct"] / n["trials"]
    yield (
        "Left and right shuffled: held-out accuracy",
        f"{share:.1%}, 95% interval {low:.1%} to {high:.1%}",
        bool(binomtest(n["correct"], n["trials"], alternative="greater").pvalue > 0.001),
    )
    none = sum(yardstick.in_parallel(_only_looks, range(SEEDS)))
    yield "A simulated user who only looks", f"no control in {none} of {SEEDS}", none >= 0.9 * SEEDS
    n = _pooled(_broadband, data)
    flagged = f"{n['broad']} of {n['people']} at 1-40 Hz, {n['default']} at 8-30 Hz"
    yield "Flagged by the audit", flagged, n["broad"] == n["people"]


def _artefacts(person: Path, data: Path, folder: Path) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    all_clips = real_eeg.artefact_clips(data, rate_hz=160)
    for path in filter(Path.exists, (run_path(person, run) for run in real_eeg.REST_RUNS)):
        for tested, start_s in product(IMAGERY_RUNS, _ARTEFACT_OFFSETS_S):
            bundle, rest = yardstick.calibrated(folder, person, tested), real_eeg.read(path)
            rest.crop(start_s + tested / 10)
            versions = {("rest", ""): rest} | {
                (kind, place): real_eeg.with_artefacts(rest, clips, sources)
                for kind, clips in all_clips.items()
                for place, sources in real_eeg.PLACEMENTS.items()
            }
            for key, raw in versions.items():
                counts[key] += len(replay(bundle, raw).summary["commands"])
    return counts


def artefacts(data: Path, folder: Path) -> Iterator[Row]:
    n = _pooled(_artefacts, data, data, folder)
    yield "Commands in rest alone", str(n["rest", ""]), True
    for kind in real_eeg.ARTEFACT_SPANS:
        counts = [n[kind, place] for place in real_eeg.PLACEMENTS]
        yield (
            f"With {kind}, in three placements",
            ", ".join(map(str, counts)),
            max(counts) <= n["rest", ""],
        )


def _few_trials(person: Path, folder: Path) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    whole = mne.io.read_raw(run_path(person, 4), verbose="ERROR")
    few = whole.copy().crop(
        0, whole.annotations.onset[whole.annotations.description != "T0"][8] - 1
    )
    for name, runs, channels in (
        ("8 trials", few, None),
        ("15 trials, sharing only C3, Cz and C4", whole, OTHER_MONTAGE),
    ):
        bundle = train(runs, EVENTS, population=yardstick.others(folder, person), channels=channels)
        bundles = {f"{name}, with the population": bundle}
        if runs is whole:
            bundles[f"{name}, without it"] = train(
                runs, EVENTS, population="none", channels=channels
            )
        for label, each in bundles.items():
            for tested in (8, 12):
                counts += _scores(label, replay(each, run_path(person, tested), EVENTS).summary)
    return counts


def priors(data: Path, folder: Path) -> Iterator[Row]:
    return _score_rows(_pooled(_few_trials, data, folder))


def _frozen(bundle: Bundle) -> Bundle:
    still = replace(RiemannModel.of(bundle), drift_bound=1.0)
    return replace(bundle, files={**bundle.files, RIEMANN_FILE: still.to_bytes()})


def _shifted_cap(person: Path, folder: Path) -> Counter[Any]:
    bundle, raw = yardstick.calibrated(folder, person, 12), real_eeg.read(run_path(person, 12))
    counts = _scores("Run 12 as recorded", replay(bundle, raw, EVENTS).summary)
    towards_the_right = np.eye(8)[[1, 1, 3, 4, 4, 6, 7, 7]]
    mixing = _SHIFT_GAIN * ((1 - _SHIFT_SHARE) * np.eye(8) + _SHIFT_SHARE * towards_the_right)
    raw.apply_function(mixing.dot, channel_wise=False)
    counts += _scores("Its cap shifted", replay(bundle, raw, EVENTS).summary)
    return counts + _scores(
        "The same, not re-centred", replay(_frozen(bundle), raw, EVENTS).summary
    )


def recentring(data: Path, folder: Path) -> Iterator[Row]:
    return _score_rows(_pooled(_shifted_cap, data, folder))


def _taught(person: Path, folder: Path) -> Counter[Any]:
    """Each trial is decoded before it is learnt from."""
    counts: Counter[Any] = Counter()
    start = bundle = Bundle.load(yardstick.others(folder, person))
    for run in IMAGERY_RUNS:
        raw = real_eeg.read(run_path(person, run))
        samples, rate_hz = 1e6 * np.array(raw.get_data()).T, raw.info["sfreq"]
        learner = Learner(bundle, StreamInfo(start.channels, rate_hz))
        decisions, pushed = [], 0
        for period in (periods := find_periods(Recording(raw), EVENTS))[:-1]:
            until = round((period.end_s + 0.3) * rate_hz)
            decisions += learner.push(Chunk(samples[pushed:until]))
            learner.learn(period.name, period.onset_s, period.end_s)
            pushed = until
        stretch = [Stretch(decisions + learner.push(Chunk(samples[pushed:])), periods)]
        bundle = learner.bundle()
        if run != IMAGERY_RUNS[0]:
            scores = {
                "trials": score_trials(stretch, start.classes),
                "control": score_commands(stretch),
            }
            counts += _scores("Runs 8 and 12, learning since run 4", scores)
            counts += _scores("The same, not learning", replay(start, raw, EVENTS).summary)
    return counts


def learning(data: Path, folder: Path) -> Iterator[Row]:
    return _score_rows(_pooled(_taught, data, folder))


def _long_rest(person: Path, folder: Path) -> Counter[Any]:
    counts: Counter[Any] = Counter()
    for run, name in real_eeg.REST_RUNS.items():
        if run_path(person, run).exists():
            rest = real_eeg.read(run_path(person, run))
            looped = mne.io.RawArray(np.tile(rest.get_data(), 8), rest.info, verbose="ERROR")
            for tested in IMAGERY_RUNS:
                summary = replay(yardstick.calibrated(folder, person, tested), looped).summary
                half_s = summary["seconds"] / 2
                counts[name] += sum(command["time_s"] > half_s for command in summary["commands"])
                counts[name, "minutes"] += half_s / 60  # pyright: ignore[reportArgumentType]
    return counts


def long_rest(data: Path, folder: Path) -> Iterator[Row]:
    n = _pooled(_long_rest, data, folder)
    for name in real_eeg.REST_RUNS.values():
        rate = n[name] / n[name, "minutes"]
        yield f"Minutes 5 to 8 of looped rest, {name}", f"{rate:.2f} unwanted a minute", rate <= 1.5


CHECKS = {
    check.__name__.replace("_", "-"): check
    for check in (no_control, artefacts, long_rest, priors, recentring, learning)
}


@click.command(help=__doc__)
@click.argument("checks", nargs=-1, type=click.Choice(list(CHECKS)))
@yardstick.data_option
@yardstick.keep_option
def main(checks: tuple[str, ...], data: Path, keep: Path | None) -> None:
    with yardstick.bundle_folder(data, keep) as folder:
        rows = [row for name in checks or CHECKS for row in CHECKS[name](data, folder)]
    yardstick.print_table(["Check", "Result"], [row[:2] for row in rows])
    if failed := [name for name, _, passed in rows if not passed]:
        raise click.ClickException(f"Failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
