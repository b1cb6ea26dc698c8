"""One model, trained and tested on one fold. This is what a worker runs."""

import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import mne
from threadpoolctl import threadpool_limits

from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.timing import REACTION_SECONDS
from mubridge_host import dataset, population, validation
from mubridge_host.dataset import Layout
from mubridge_host.evaluation import carry_over, outside
from mubridge_host.evaluation.factories import Factory, blaming
from mubridge_host.evaluation.protocols import Fold, grouped
from mubridge_host.evaluation.screening import screened
from mubridge_host.evaluation.settings import Settings
from mubridge_host.evaluation.survey import Entry, cut_run, own_periods, reopen
from mubridge_host.evaluation.table import Row, score_columns
from mubridge_host.models import bundle_model
from mubridge_host.periods import Period, match_events
from mubridge_host.priors import NONE
from mubridge_host.replaying import replay
from mubridge_host.scoring import Stretch, score_trials
from mubridge_host.training import train
from mubridge_host.validation import Run
from mubridge_host.windows import WINDOW_HOPS

#: Gives a tested file's columns.
_Scorer = Callable[[Entry], dict[str, Any]]
_TURN = threading.Lock()


@dataclass(frozen=True)
class Task:
    protocol: str
    name: str
    factory: Factory | None  #: None where `name` is a built-in model
    fold: Fold
    settings: Settings

    def row(self, entry: Entry, **columns: Any) -> Row:
        return Row(self.protocol, self.name, entry.person, entry.day, entry.name, **columns)

    def failed(self, error: str) -> list[Row]:
        return [self.row(entry, error=error) for entry in self.fold.tested]


@contextmanager
def alone() -> Iterator[None]:
    """Seeds, thread counts and stdout belong to the process, so a Dask worker's threads take turns.

    One thread also fixes the order of sums, on which the last digits depend.
    """
    with _TURN, threadpool_limits(1), mne.use_log_level("ERROR"), redirect_stdout(sys.stderr):
        yield


def run_task(task: Task) -> list[Row]:
    with alone():
        carry_over.begin_fold()
        try:
            layout = _layout(task.fold, task.settings)
            task = replace(task, fold=screened(task.fold, layout, task.settings))
            score = (_from_factory if task.factory else _from_bundle)(task, layout)
        except MubridgeError as error:
            return task.failed(str(error))
        except (ArithmeticError, MemoryError, ValueError) as error:
            return task.failed(f"Training failed with {type(error).__name__}: {error}")
        return [_scored(task, entry, score) for entry in task.fold.tested]


def _scored(task: Task, entry: Entry, score: _Scorer) -> Row:
    try:
        return task.row(entry, training_files=len(task.fold.training), **score(entry))
    except MubridgeError as error:
        return task.row(entry, error=str(error))


def _layout(fold: Fold, settings: Settings) -> Layout:
    channels = fold.channels or dataset.choose_channels(
        [reopen(entry, settings) for entry in fold.training or fold.tested], settings.channels
    )
    names = {typed: name.strip().lower() for typed, name in settings.events.items()}
    return Layout(dataset.find_classes(names), tuple(channels), settings.band, WINDOW_HOPS)


def _from_bundle(task: Task, layout: Layout) -> _Scorer:
    settings, bundle = task.settings, _train_bundle(task, layout)
    if not task.fold.training:
        # No commands: the policy was tuned on these same held-out trials.
        return lambda _: score_columns(bundle.training["held_out"], _audit(bundle.training))

    def score(entry: Entry) -> dict[str, Any]:
        events = {typed: settings.events[typed] for typed in entry.events}
        summary = replay(bundle, entry.path, events, **settings.reading).summary
        if summary["trained_on_this"]:
            raise MubridgeError(
                f"The population model was trained on {entry.name}, so its score would be too "
                "good. Leave this person out, or give another --population."
            )
        scores = summary["trials"], summary["control"], summary["verdict"]
        return score_columns(*scores, _audit(summary))

    return score


def _audit(summary: Mapping[str, Any]) -> dict[str, bool] | None:
    return summary["audit"] and {"audit_flagged": bool(summary["audit"]["flagged"])}


def _train_bundle(task: Task, layout: Layout) -> Bundle:
    fold, settings = task.fold, task.settings
    if fold.strangers:
        return _train_on_strangers(fold.training, layout, bundle_model(task.name), settings)
    return train(
        [entry.path for entry in fold.training or fold.tested],
        settings.events,
        model=task.name,
        population=settings.population if takes_prior(task.name) else NONE,
        unwanted_per_minute=settings.unwanted_per_minute,
        channels=layout.channels,
        band=settings.band,
        seed=settings.seed,
        device="cpu",
        **settings.reading,
    )


def _train_on_strangers(
    entries: Sequence[Entry], layout: Layout, model: str, settings: Settings
) -> Bundle:
    """As `train_population` does, without reading everybody again for each fold."""
    if len(by_person := grouped(entries, "person")) < 2:
        raise MubridgeError(
            "across-people needs three people for a built-in model, which sets its policy on "
            "two or more others. Add more people."
        )
    layout = population.population_layout(layout.classes, layout.channels, layout.band_hz, model)
    people = [carry_over.carried(_read_person, own, layout, model, settings) for own in by_person]
    population.refuse_shared_files([person.recordings for person in people])
    budget = settings.unwanted_per_minute
    return population.tune_population(people, layout, model, budget, settings.seed)


def _read_person(
    own: Sequence[Entry], layout: Layout, model: str, settings: Settings
) -> population.Person:
    opened = [reopen(entry, settings) for entry in own]
    try:
        return population.read_person(
            opened, settings.events, layout, model, settings.trial_seconds
        )
    except MubridgeError as error:
        raise MubridgeError(f"In the recordings of {own[0].person}: {error}") from error


def takes_prior(model: str) -> bool:
    return bundle_model(model) == "riemann"


def _from_factory(task: Task, layout: Layout) -> _Scorer:
    fold, settings, factory = task.fold, task.settings, task.factory
    assert factory
    if fold.strangers:
        runs = [cut_run(entry, layout, settings) for entry in fold.training]
    else:
        opened = [reopen(entry, settings) for entry in fold.training or fold.tested]
        labels = match_events(settings.events, opened)
        runs = dataset.cut_runs(opened, labels, layout, settings.trial_seconds)

    def fit(held_out: Sequence[validation.Span]) -> outside.Predict:
        windows, labels, _ = validation.training_windows(runs, held_out)
        with blaming(factory.name):
            return outside.fit(factory, windows, layout.targets(labels), settings)

    def columns(stretches: Sequence[Stretch]) -> dict[str, Any]:
        with blaming(factory.name):
            return score_columns(score_trials(stretches, layout.classes))

    if not fold.training:
        windows = outside.read_windows(runs[0].recording, layout)
        held_out = [
            Stretch(outside.decide(fit(spans), windows), _periods_in(spans, runs[0]))
            for spans in validation.plan_folds(runs)
        ]
        return lambda _: columns(held_out)
    predict = fit([])

    def score(entry: Entry) -> dict[str, Any]:
        recording = reopen(entry, settings)
        decisions = outside.decide(predict, outside.read_windows(recording, layout))
        return columns([Stretch(decisions, own_periods(recording, entry.events, settings))])

    return score


def _periods_in(spans: Sequence[validation.Span], run: Run) -> list[Period]:
    return [
        period
        for period in run.periods
        if any(span.start_s <= period.onset_s + REACTION_SECONDS < span.end_s for span in spans)
    ]
