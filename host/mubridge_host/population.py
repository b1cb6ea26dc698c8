"""A model of many people, for use with no calibration or as the start of one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mubridge.bundle import REST, Bundle
from mubridge.decoders.riemann import MOST_COMPONENTS
from mubridge.decoders.tangent import spectral
from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.pipeline import decode
from mubridge_host import dataset, reviewing, tuning
from mubridge_host.dataset import Layout
from mubridge_host.models import blending, bundle_model, filter_bank, make_estimator, riemann
from mubridge_host.models.class_model import ClassModel
from mubridge_host.periods import Period, match_events
from mubridge_host.progress import bar_if_slow, progress_bar
from mubridge_host.recording import Recording, RecordingLike
from mubridge_host.scoring import Stretch
from mubridge_host.validation import Run, training_windows
from mubridge_host.verdict import DEFAULT_BUDGET
from mubridge_host.windows import BAND_HZ, RATE_HZ

FOLDS = 4
#: The threshold is set from about this much cued EEG and as much pure rest, spread over the people.
HELD_OUT_SECONDS = 2400
# Other amplifiers and references give weaker signals than these people's.
_QUIET_MARGIN = 0.5

_Labelled = tuple[Recording, Sequence[Period]]


@dataclass(frozen=True, eq=False)
class Person:
    """All that a population keeps of somebody: a Riemannian model needs no windows."""

    cued: list[_Labelled]
    resting: list[_Labelled]
    quiet_uv: np.ndarray
    summary: ClassModel | tuple[np.ndarray, np.ndarray]

    @property
    def recordings(self) -> list[Recording]:
        return [recording for recording, _ in (*self.cued, *self.resting)]


def population_layout(
    classes: tuple[str, ...], channels: tuple[str, ...], band: tuple[float, float], model: str
) -> Layout:
    if model == "riemann" and len(channels) > MOST_COMPONENTS:
        raise MubridgeError(f"A population has at most {MOST_COMPONENTS} channels. Name fewer.")
    band_hz = float(band[0]), float(band[1])
    return Layout(classes, channels, band_hz, make_estimator(model).window_hops)


def read_person(
    opened: Sequence[Recording],
    events: Mapping[Any, str],
    layout: Layout,
    model: str = "riemann",
    trial_seconds: float | None = None,
) -> Person:
    runs = dataset.cut_runs(opened, match_events(events, opened), layout, trial_seconds)
    cued = [run for run in runs if any(period.name != REST for period in run.periods)]
    signals, labels, trials = training_windows(cued, [])
    targets = layout.targets(labels)
    return Person(
        [(run.recording, run.periods) for run in cued],
        [(run.recording, run.periods) for run in runs if not any(run is own for own in cued)],
        dataset.quiet_levels(signals),
        _summarise(cued, targets, trials, layout) if model == "riemann" else (signals, targets),
    )


def _summarise(
    runs: Sequence[Run], targets: np.ndarray, trials: np.ndarray, layout: Layout
) -> ClassModel:
    """Each run is centred on its own mean, as the runtime will centre a stranger."""
    bank, features, references = filter_bank.design(layout.band_hz, RATE_HZ), [], []
    for run in runs:
        if len(signals := training_windows([run], []).signals):
            covariances = filter_bank.band_covariances(signals, bank)
            references.append(riemann.centre(covariances))
            features.append(riemann.tangent_features(covariances, references[-1]))
    reference = _log_mean(references)
    return ClassModel.measure(
        layout.classes, layout.channels, reference, np.concatenate(features), targets, trials
    )


def _log_mean(references: Sequence[np.ndarray]) -> np.ndarray:
    return spectral(spectral(np.array(references), np.log).mean(axis=0), np.exp)


def fit_population(
    people: Sequence[Person], layout: Layout, model: str = "riemann", seed: int = 0
) -> Bundle:
    """Everybody counts alike. The bundle has no threshold yet, so it makes no command."""
    summaries = [person.summary for person in people]
    if models := [each for each in summaries if isinstance(each, ClassModel)]:
        mean = replace(
            models[0],
            reference=_log_mean([each.reference for each in models]),
            means=np.mean([each.means for each in models], axis=0),
            within=np.mean([each.within for each in models], axis=0),
        ).symmetrised()
        bank = filter_bank.design(layout.band_hz, RATE_HZ)
        shifts = blending.expected_shifts(mean, blending.WELL_MEASURED_TRIALS)
        files = riemann.deployed_files(mean, shifts, bank, riemann.POPULATION)
        spatial = FixedPoint.quantise(np.eye(len(layout.channels)))
    else:
        pairs = [each for each in summaries if isinstance(each, tuple)]
        estimator = make_estimator(model, seed=seed, device="cpu", band_hz=layout.band_hz)
        signals, targets = map(np.concatenate, zip(*pairs, strict=True))
        spatial, files = estimator.fit(signals, targets).deploy()
    quiet_uv = _QUIET_MARGIN * np.min([person.quiet_uv for person in people], axis=0)
    seen = [own.identity for person in people for own in person.recordings]
    return replace(
        layout.bundle(model, spatial, files, quiet_uv),
        policy=tuning.POLICY,
        training={"recordings": seen, "people": len(people), "seed": seed},
    )


def _sample(each: Sequence[Sequence[_Labelled]]) -> Iterable[tuple[int, _Labelled]]:
    """(person, recording), taking the people in turn, each from another of their recordings."""
    seconds = 0.0
    for turn in range(max(map(len, each))):
        for index, own in enumerate(each):
            if turn < len(own) and seconds < HELD_OUT_SECONDS:
                yield index, (chosen := own[(index + turn) % len(own)])
                seconds += chosen[0].seconds


def tune_population(
    people: Sequence[Person],
    layout: Layout,
    model: str = "riemann",
    unwanted_per_minute: float = DEFAULT_BUDGET,
    seed: int = 0,
    progress: Callable[[float], object] = lambda _: None,
) -> Bundle:
    """Fit on everybody, with a policy set from replays of people whom a fold's model never saw.

    `progress` is told each further share of the work that is done.
    """
    if len(people) < 2:
        raise MubridgeError("A population needs two people or more, to test one on the others.")
    chosen = [*_sample([p.cued for p in people]), *_sample([p.resting for p in people])]
    held_out: list[Stretch] = []
    for fold in sorted({person % FOLDS for person, _ in chosen}):
        others = [person for index, person in enumerate(people) if index % FOLDS != fold]
        bundle = fit_population(others, layout, model, seed)
        for person, (recording, periods) in chosen:
            if person % FOLDS == fold:
                decisions = list(decode(bundle, recording.source(layout.channels)))
                held_out.append(Stretch(decisions, periods, len(held_out)))
                progress(1 / (len(chosen) + 1))
    bundle = fit_population(people, layout, model, seed)
    bundle, _ = tuning.tuned(bundle, held_out, unwanted_per_minute)
    if reviewing.needs_audit(bundle):
        found = reviewing.audited(bundle, [labelled for _, labelled in chosen], None)
        bundle = replace(bundle, training={**bundle.training, **found})
    # The scores are other people's, and judge nobody who uses it.
    return replace(bundle, training={**bundle.training, "verdict": None})


def train_population(
    people: Sequence[RecordingLike | Sequence[RecordingLike]],
    events: Mapping[Any, str],
    *,
    model: str = "riemann",
    unwanted_per_minute: float = DEFAULT_BUDGET,
    channels: Sequence[str] | None = None,
    band: tuple[float, float] = BAND_HZ,
    trial_seconds: float | None = None,
    seed: int = 0,
    progress: bool = False,
    **reading: Any,
) -> Bundle:
    """`people` holds each person's recordings. The other arguments are as for `train`."""
    model = bundle_model(model)
    tuning.check_budget(unwanted_per_minute)
    opened, read = [], []
    with bar_if_slow(len(people), "Opening files", progress) as bar:
        for own in people:
            opened.append(dataset.open_recordings(own, **reading))
            for recording in opened[-1]:
                _ = recording.identity  # hashed here, where the bar shows it
            bar.update()
    everything = [recording for own in opened for recording in own]
    refuse_shared_files(opened)
    labels = match_events(events, everything)
    classes, names = dataset.find_classes(labels), dataset.choose_channels(everything, channels)
    layout = population_layout(classes, names, band, model)
    with progress_bar(len(opened), "Reading people", progress) as bar, threadpool_limits(1):
        for own in opened:
            try:
                read.append(read_person(own, events, layout, model, trial_seconds))
            except MubridgeError as error:
                raise MubridgeError(f"In the recordings with {own[0].name}: {error}") from error
            bar.update()
    with progress_bar(1, "Training and testing", progress) as bar, threadpool_limits(1):
        bundle = tune_population(read, layout, model, unwanted_per_minute, seed, bar.update)
        bar.update(1 - bar.n)
    return replace(bundle, training={**bundle.training, "events": labels})


def refuse_shared_files(opened: Sequence[Sequence[Recording]]) -> None:
    if not opened:
        raise MubridgeError("There is nobody to train on. Give each person's recordings.")
    owners: dict[str, tuple[int, Recording]] = {}
    for person, own in enumerate(opened):
        for recording in own:
            first, twin = owners.setdefault(recording.identity["sha256"], (person, recording))
            if first != person and recording.overlaps(twin.identity):
                raise MubridgeError(
                    f"{twin.name} and {recording.name} are one file, given as two people's. "
                    "Remove one."
                )
