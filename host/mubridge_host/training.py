"""From recordings to a scored bundle."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.pipeline import decode
from mubridge_host import dataset, reviewing, tuning, validation
from mubridge_host.dataset import Layout
from mubridge_host.exports import with_float_graphs
from mubridge_host.models import AUTO, bundle_model, make_estimator
from mubridge_host.periods import match_events
from mubridge_host.priors import PopulationLike, choose_prior
from mubridge_host.recording import RecordingLike, was_trained_on
from mubridge_host.scoring import Stretch
from mubridge_host.validation import Run
from mubridge_host.verdict import DEFAULT_BUDGET, budget_of
from mubridge_host.windows import BAND_HZ, WINDOW_HOPS

FEWEST_TRIALS_WITH_PRIOR = 3


def progress_bar(total: int, text: str, shown: bool) -> tqdm:
    return tqdm(
        total=total,
        desc=text,
        bar_format="{desc}: {percentage:3.0f}% |{bar:30}| {elapsed}, {remaining} left",
        disable=not shown,
        mininterval=0.2 if sys.stderr.isatty() else 10,
    )


def train(
    recordings: RecordingLike | Sequence[RecordingLike],
    events: Mapping[Any, str],
    *,
    model: str = AUTO,
    population: PopulationLike = None,
    unwanted_per_minute: float = DEFAULT_BUDGET,
    channels: Sequence[str] | None = None,
    hemisphere: str | None = None,
    band: tuple[float, float] = BAND_HZ,
    montage: Sequence[str] | None = None,
    unit: str | None = None,
    trial_seconds: float | None = None,
    seed: int = 0,
    device: str | None = None,
    report: str | Path | None = None,
    progress: bool = False,
) -> Bundle:
    """Fit a decoder, with its held-out scores and verdict in `bundle.training`.

    `events` maps event labels to class names. The other arguments are `mubridge train`'s options.
    """
    window_hops = make_estimator(model).window_hops
    tuning.check_budget(unwanted_per_minute)
    if report:
        reviewing.check_report_path(Path(report))
    opened = dataset.open_recordings(recordings, montage, unit)
    labels = match_events(events, opened)
    classes, names = (
        dataset.find_classes(labels),
        dataset.choose_channels(opened, channels, hemisphere),
    )
    layout = Layout(classes, names, (float(band[0]), float(band[1])), window_hops)
    prior = choose_prior(population, model, layout, opened)
    fewest = FEWEST_TRIALS_WITH_PRIOR if prior else dataset.FEWEST_TRIALS
    runs = dataset.cut_runs(opened, labels, layout, trial_seconds, fewest)
    folds = validation.plan_folds(runs)
    estimator = make_estimator(
        model,
        seed=seed,
        device=device,
        band_hz=layout.band_hz,
        channels=names,
        class_names=classes,
        population=prior and prior.model,
    )

    # The matrices are small: more threads only stall each other, and change the last digits.
    with progress_bar(len(folds) + 1, f"Training {model}", progress) as bar, threadpool_limits(1):

        def fit(examples: validation.Examples) -> Bundle:
            signals, window_labels, trials = examples
            estimator.fit(signals, layout.targets(window_labels), bar.update, trials)
            quiet_uv = dataset.quiet_levels(signals)
            return layout.bundle(bundle_model(model), *estimator.deploy(), quiet_uv)

        held_out = list(validation.replay_held_out(runs, folds, fit))
        bundle = with_float_graphs(fit(validation.training_windows(runs, [])))
        bar.update(bar.total - bar.n)
    record = {
        "recordings": [recording.identity for recording in opened],
        "events": labels,
        "seed": seed,
        "folds": len(folds),
        "population": prior and prior.name,
        "inherited": prior.recordings if prior else [],
        **estimator.choices(),
    }
    return _scored(bundle, runs, held_out, unwanted_per_minute, record, report)


def tune(
    bundle: Bundle | str | Path,
    recordings: RecordingLike | Sequence[RecordingLike],
    events: Mapping[Any, str],
    *,
    unwanted_per_minute: float | None = None,
    montage: Sequence[str] | None = None,
    unit: str | None = None,
    trial_seconds: float | None = None,
) -> Bundle:
    """Set the policy, the guard's levels and the verdict from recordings new to the decoder."""
    bundle = bundle if isinstance(bundle, Bundle) else Bundle.load(bundle)
    budget = budget_of(bundle) if unwanted_per_minute is None else unwanted_per_minute
    tuning.check_budget(budget)
    opened = dataset.open_recordings(recordings, montage, unit)
    if seen := [recording.name for recording in opened if was_trained_on(bundle, recording)]:
        raise MubridgeError(f"The bundle was trained on {seen[0]}. Give a recording that is new.")
    labels = match_events(events, opened, bundle.classes)
    layout = Layout(dataset.find_classes(labels), bundle.channels, BAND_HZ, WINDOW_HOPS)
    runs = dataset.cut_runs(opened, labels, layout, trial_seconds)
    if bundle.band_hz[0] <= BAND_HZ[0] and bundle.band_hz[1] >= BAND_HZ[1]:
        quiet_uv = dataset.quiet_levels(validation.training_windows(runs, []).signals)
        bundle = replace(bundle, quiet_uv=tuple(quiet_uv.tolist()))
    stretches = [
        Stretch(list(decode(bundle, run.recording.source(bundle.channels))), run.periods, index)
        for index, run in enumerate(runs)
    ]
    known = [*bundle.training.get("recordings", []), *(each.identity for each in opened)]
    record = {"recordings": known, "events": labels}
    return _scored(bundle, runs, stretches, budget, record)


def _scored(
    bundle: Bundle,
    runs: Sequence[Run],
    held_out: Sequence[Stretch],
    budget: float,
    record: Mapping[str, Any],
    report: str | Path | None = None,
) -> Bundle:
    bundle, held_out = tuning.tuned(bundle, held_out, budget, **record)
    distinct = [
        (run.recording, [p for index, p in enumerate(run.periods) if index not in run.repeated])
        for run in runs
    ]
    audited = reviewing.audited(bundle, distinct, bundle.training["verdict"])
    bundle = replace(bundle, training={**bundle.training, **audited})
    if report:
        summary = {**bundle.training, "trials": bundle.training["held_out"]}
        reviewing.write_report(report, bundle, distinct, held_out, summary, "Held-out scores")
    return bundle
