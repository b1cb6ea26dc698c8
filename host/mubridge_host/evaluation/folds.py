"""One model, trained and tested on one fold. This is what a worker runs."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from typing import Any

import mne
import numpy as np
from threadpoolctl import threadpool_limits

from mubridge.bundle import REST, Bundle
from mubridge.errors import MubridgeError
from mubridge_host import validation
from mubridge_host.evaluation import outside
from mubridge_host.evaluation.factories import Factory, blaming
from mubridge_host.evaluation.protocols import Fold, grouped
from mubridge_host.evaluation.settings import Settings
from mubridge_host.evaluation.survey import Entry, cut_run, own_events, reopen
from mubridge_host.evaluation.table import Row, score_columns
from mubridge_host.periods import REACTION_SECONDS
from mubridge_host.recording import default_channels
from mubridge_host.repeats import repeated_periods
from mubridge_host.replaying import replay
from mubridge_host.scoring import Stretch, score_trials
from mubridge_host.training import train
from mubridge_host.validation import Run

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
        try:
            channels = _channels(task.fold, task.settings)
            _refuse_copies(task.fold, channels, task.settings)
            score = (_from_factory if task.factory else _from_bundle)(task, channels)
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


def _channels(fold: Fold, settings: Settings) -> Sequence[str]:
    learnt = fold.training or fold.tested
    given = fold.channels or (settings.channels and learnt[0].chosen)
    return given or default_channels(*(reopen(entry, settings) for entry in learnt))


def _refuse_copies(fold: Fold, channels: Sequence[str], settings: Settings) -> None:
    if not fold.training:
        return
    # A file without the channels gets its own error when it is scored.
    tested = []
    for entry in fold.tested:
        try:
            tested.append((entry, cut_run(entry, channels, settings)))
        except MubridgeError:
            continue
    for learnt in fold.training:
        run = cut_run(learnt, channels, settings)
        (within_itself,) = repeated_periods([run.windows])
        for entry, test in tested:
            repeats = repeated_periods([test.windows, run.windows])[1] - within_itself
            if repeats or test.recording.overlaps(run.recording.identity):
                raise MubridgeError(
                    f"{entry.name} and {learnt.name} hold the same EEG, which would be both "
                    "learnt from and tested on. Remove one, or leave it out with --files."
                )


def _from_bundle(task: Task, channels: Sequence[str]) -> _Scorer:
    settings, bundle = task.settings, _train_bundle(task, channels)
    if not task.fold.training:
        # No commands: the policy was tuned on these same held-out trials.
        return lambda _: score_columns(bundle.training["held_out"])

    def score(entry: Entry) -> dict[str, Any]:
        events = own_events(entry, settings)
        summary = replay(bundle, entry.path, events, **settings.reading).summary
        if summary["trained_on_this"]:
            raise MubridgeError(
                f"The population model was trained on {entry.name}, so its score would be too "
                "good. Leave this person out, or give another --population."
            )
        return score_columns(summary["trials"], summary["control"])

    return score


def _train_bundle(task: Task, channels: Sequence[str]) -> Bundle:
    fold, settings = task.fold, task.settings
    shared = {
        "channels": channels,
        "seed": settings.seed,
        **settings.reading,
    }
    if fold.strangers:
        from mubridge_host.population import train_population

        people = [[entry.path for entry in own] for own in grouped(fold.training, "person")]
        model = {} if task.name == "auto" else {"model": task.name}
        return train_population(people, settings.events, **model, **shared)
    paths = [entry.path for entry in fold.training or fold.tested]
    return train(paths, settings.events, model=task.name, device="cpu", **shared)


def _from_factory(task: Task, channels: Sequence[str]) -> _Scorer:
    fold, settings, factory = task.fold, task.settings, task.factory
    assert factory
    classes = tuple(dict.fromkeys([REST, *(n.strip().lower() for n in settings.events.values())]))
    runs = [cut_run(entry, channels, settings) for entry in fold.training or fold.tested]
    if not fold.strangers:
        repeats = repeated_periods([run.windows for run in runs])
        runs = [replace(run, repeated=own) for run, own in zip(runs, repeats, strict=True)]

    def fit(held_out: Sequence[validation.Span]) -> outside.Predict:
        windows, labels = validation.training_windows(runs, held_out)[:2]
        with blaming(factory.name):
            return outside.fit(factory, windows, labels, classes, settings)

    def stretch(predict: outside.Predict, run: Run, spans: Sequence[validation.Span]) -> Stretch:
        periods = [
            period
            for period in run.periods
            if any(s.start_s <= period.onset_s + REACTION_SECONDS < s.end_s for s in spans)
        ]
        return Stretch(outside.decide(predict, run.recording, channels, settings), periods)

    def columns(stretches: Sequence[Stretch]) -> dict[str, Any]:
        with blaming(factory.name):
            return score_columns(score_trials(stretches, classes))

    if not fold.training:
        held_out = [stretch(fit(spans), runs[0], spans) for spans in validation.plan_folds(runs)]
        return lambda _: columns(held_out)
    predict, whole = fit([]), [validation.Span(0, -np.inf, np.inf)]
    return lambda entry: columns([stretch(predict, cut_run(entry, channels, settings), whole)])
