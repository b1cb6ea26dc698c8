"""From recordings to a scored bundle."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from threadpoolctl import threadpool_limits

from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.pipeline import decode
from mubridge.timing import HOP_SECONDS
from mubridge_host import dataset, reviewing, tuning, validation
from mubridge_host.bundles import BundleLike, open_bundle
from mubridge_host.dataset import Layout
from mubridge_host.exports import with_float_graphs
from mubridge_host.models import AUTO, bundle_model, estimator_class, make_estimator
from mubridge_host.models.estimator import Progress, WindowClassifier
from mubridge_host.periods import match_events
from mubridge_host.priors import PopulationLike, choose_prior
from mubridge_host.progress import bar_if_slow, progress_bar
from mubridge_host.recording import RecordingLike, was_trained_on
from mubridge_host.scoring import Stretch
from mubridge_host.validation import Run, Span
from mubridge_host.verdict import DEFAULT_BUDGET, budget_of
from mubridge_host.windows import BAND_HZ, RATE_HZ, WINDOW_HOPS

if TYPE_CHECKING:
    from mubridge_host.cleaning.fitting import Cleaner

FEWEST_TRIALS_WITH_PRIOR = 3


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
    reference: str | Sequence[str] | None = None,
    interpolate: bool = False,
    ica: bool = False,
    wavelet: bool = False,
    trial_seconds: float | None = None,
    seed: int = 0,
    device: str | None = None,
    report: str | Path | None = None,
    progress: bool = False,
    **reading: Any,
) -> Bundle:
    """Fit a decoder, with its held-out scores and verdict in `bundle.training`.

    `events` maps event labels to class names. The other arguments are `mubridge train`'s options.
    """
    window_hops = estimator_class(model).window_hops
    tuning.check_budget(unwanted_per_minute)
    if report:
        reviewing.check_report_path(Path(report))
    opened = dataset.open_recordings(recordings, **reading)
    labels = match_events(events, opened)
    classes, names = (
        dataset.find_classes(labels),
        dataset.choose_channels(opened, channels, hemisphere),
    )
    layout = Layout(classes, names, (float(band[0]), float(band[1])), window_hops)
    cleaner, cleaned = None, {}
    if reference is not None or interpolate or ica:
        from mubridge_host.cleaning.fitting import Cleaner, Steps

        offered = () if channels else dataset.shared_electrodes(opened, hemisphere)
        cleaner = Cleaner(opened, names, offered, Steps(reference, interpolate, ica, seed))
        with threadpool_limits(1):
            cleaning, cleaned = cleaner.fit()
        layout = replace(layout, channels=cleaner.channels, cleaning=cleaning)
    prior = choose_prior(population, model, layout, opened)
    fewest = FEWEST_TRIALS_WITH_PRIOR if prior else dataset.FEWEST_TRIALS
    with bar_if_slow(sum(each.samples for each in opened), "Reading", progress) as bar:
        runs = dataset.cut_runs(opened, labels, layout, trial_seconds, fewest, bar.update)
    folds = validation.plan_folds(runs)
    estimator = make_estimator(
        model,
        seed=seed,
        device=device,
        band_hz=layout.band_hz,
        channels=layout.channels,
        class_names=classes,
        population=prior and prior.model,
    )

    # The matrices are small: more threads only stall each other, and change the last digits.
    with progress_bar(len(folds) + 2, f"Training {model}", progress) as bar, threadpool_limits(1):

        def fit(spans: Sequence[Span]) -> Bundle:
            own = _cleaned_without(spans, cleaner, layout, runs) if cleaner and spans else None
            return _fit(model, estimator, *(own or (layout, runs)), spans, wavelet, bar.update)

        held_out = list(validation.replay_held_out(runs, folds, fit))
        bundle = with_float_graphs(fit([]))
        record = {
            "recordings": [recording.identity for recording in opened],
            "events": labels,
            "seed": seed,
            "folds": len(folds),
            "population": prior and prior.name,
            "inherited": prior.recordings if prior else [],
            **estimator.choices(),
            **({"cleaning": cleaned} if cleaned else {}),
        }
        bundle = _scored(bundle, runs, held_out, unwanted_per_minute, record, report)
        bar.update(bar.total - bar.n)
    return bundle


def _cleaned_without(
    spans: Sequence[Span], cleaner: "Cleaner", layout: Layout, runs: Sequence[Run]
) -> tuple[Layout, Sequence[Run]]:
    """A fold's own cleaning, and the windows that it gives."""
    reach_s = layout.window_hops * HOP_SECONDS
    # A recording that was left out as a copy would bring the held-out samples back in.
    allowed = [run.recording for run in runs]
    hidden = [(allowed[span.run], span.start_s - reach_s, span.end_s) for span in spans]
    for run in runs:
        copies = (run.periods[index] for index in run.repeated)
        hidden += [(run.recording, period.onset_s, period.end_s) for period in copies]
    cleaning, _ = cleaner.fit(hidden, allowed)
    if cleaning is layout.cleaning or (cleaning and cleaning.equals(layout.cleaning)):
        return layout, runs
    layout = replace(layout, cleaning=cleaning)
    return layout, dataset.cut_again(runs, layout)


def _fit(
    model: str,
    estimator: WindowClassifier,
    layout: Layout,
    runs: Sequence[Run],
    held_out: Sequence[Span],
    wavelet: bool,
    progress: Progress,
) -> Bundle:
    signals, labels, trials = validation.training_windows(runs, held_out)
    targets = layout.targets(labels)
    quiet_uv = dataset.recorded_quiet_levels(runs, held_out)
    layout = replace(layout, cleaning=dataset.with_quiet_levels(layout.cleaning, signals))
    if not wavelet:
        deployed = estimator.fit(signals, targets, progress, trials).deploy()
        return layout.bundle(bundle_model(model), *deployed, quiet_uv)

    from mubridge_host.cleaning import wavelets

    wavelets.denoise_in_place(signals, RATE_HZ)
    spatial, files = estimator.fit(signals, targets, progress, trials).deploy()
    step = wavelets.deployed(signals.shape[2], RATE_HZ, spatial)
    unmixed = FixedPoint.quantise(np.eye(len(layout.channels)))
    return layout.bundle(bundle_model(model), unmixed, files, quiet_uv, step)


def tune(
    bundle: BundleLike,
    recordings: RecordingLike | Sequence[RecordingLike],
    events: Mapping[Any, str],
    *,
    unwanted_per_minute: float | None = None,
    trial_seconds: float | None = None,
    **reading: Any,
) -> Bundle:
    """Set the policy, the guard's levels and the verdict from recordings new to the decoder."""
    bundle = open_bundle(bundle)
    budget = budget_of(bundle) if unwanted_per_minute is None else unwanted_per_minute
    tuning.check_budget(budget)
    opened = dataset.open_recordings(recordings, **reading)
    if seen := [recording.name for recording in opened if was_trained_on(bundle, recording)]:
        raise MubridgeError(f"The bundle was trained on {seen[0]}. Give a recording that is new.")
    labels = match_events(events, opened, bundle.classes)
    classes = dataset.find_classes(labels)
    layout = Layout(classes, bundle.model_channels, BAND_HZ, WINDOW_HOPS, bundle.cleaning)
    runs = dataset.cut_runs(opened, labels, layout, trial_seconds)
    if bundle.band_hz[0] <= BAND_HZ[0] and bundle.band_hz[1] >= BAND_HZ[1]:
        levels = tuple(dataset.recorded_quiet_levels(runs).tolist())
        signals = validation.training_windows(runs, []).signals
        cleaning = dataset.with_quiet_levels(bundle.cleaning, signals)
        bundle = replace(bundle, quiet_uv=levels, cleaning=cleaning)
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
