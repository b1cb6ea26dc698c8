"""Cross-validation by replay: each fold's bundle decodes stretches that it never saw."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from mubridge.bundle import REST, Bundle
from mubridge.decoders import DECODERS
from mubridge.intake import SETTLE_HOPS
from mubridge.pipeline import decode
from mubridge.timing import HOP_SECONDS, REACTION_SECONDS
from mubridge_host.periods import Period
from mubridge_host.recording import Recording
from mubridge_host.scoring import Stretch
from mubridge_host.windows import Windows

FOLDS = 5
_ADAPTING_SECONDS = 20  # a session starts once, but each held-out span would start afresh


@dataclass(frozen=True)
class Run:
    recording: Recording
    periods: Sequence[Period]
    windows: Windows
    repeated: Collection[int] = ()  #: periods that are copies: neither learnt from nor scored

    def labels(self) -> np.ndarray:
        return np.array([period.name for period in self.periods], str)[self.windows.period]


@dataclass(frozen=True)
class Span:
    """The decisions after `start_s` and up to `end_s` in one run, held out together."""

    run: int
    start_s: float
    end_s: float


def plan_folds(runs: Sequence[Run]) -> list[list[Span]]:
    """Split each class's trials, in time order, into folds. A trial takes the rest after it along.

    A run with no trials is pure rest, and is split evenly.
    """
    trials = [[(i, p) for i, p in enumerate(run.periods) if p.name != REST] for run in runs]
    names = np.array(
        [
            "" if index in run.repeated else trial.name
            for run, in_run in zip(runs, trials, strict=True)
            for index, trial in in_run
        ]
    )
    fold_of = np.full(len(names), FOLDS)  # copies stay in this spare fold, which is not returned
    for name in set(names) - {""}:
        count = np.count_nonzero(names == name)
        fold_of[names == name] = np.arange(count) * FOLDS // count
    next_fold = iter(fold_of.tolist()).__next__

    folds: list[list[Span]] = [[] for _ in range(FOLDS + 1)]
    for index, (run, in_run) in enumerate(zip(runs, trials, strict=True)):
        seconds = run.recording.seconds
        starts = [(next_fold(), trial.onset_s + REACTION_SECONDS) for _, trial in in_run]
        starts = starts or [(fold, seconds * fold / FOLDS) for fold in range(FOLDS)]
        changes = [next(same) for _, same in groupby(starts, itemgetter(0))]
        edges = [0.0, *(start for _, start in changes[1:]), seconds]
        for position, (fold, _) in enumerate(changes):
            folds[fold].append(Span(index, edges[position], edges[position + 1]))
    return [spans for spans in folds[:FOLDS] if spans]


class Examples(NamedTuple):
    signals: np.ndarray
    labels: np.ndarray
    trials: np.ndarray  #: each window's period, numbered through all the runs


def learnt_from(runs: Sequence[Run], held_out: Sequence[Span]) -> Iterator[tuple[Run, np.ndarray]]:
    """Each run, with a mask of its windows that share no sample with a held-out decision's."""
    for index, run in enumerate(runs):
        end_s, seconds = run.windows.end_s, run.windows.seconds
        keep = ~np.isin(run.windows.period, list(run.repeated))
        for span in held_out:
            if span.run == index:
                keep &= (end_s <= span.start_s - seconds) | (end_s - seconds >= span.end_s)
        yield run, keep


def training_windows(runs: Sequence[Run], held_out: Sequence[Span]) -> Examples:
    signals, labels, trials, earlier = [], [], [], 0
    for run, keep in learnt_from(runs, held_out):
        signals.append(run.windows.signals[keep])
        labels.append(run.labels()[keep])
        trials.append(earlier + run.windows.period[keep])
        earlier += len(run.periods)
    return Examples(*map(np.concatenate, (signals, labels, trials)))


def replay_held_out(
    runs: Sequence[Run],
    folds: Sequence[Sequence[Span]],
    fit: Callable[[Sequence[Span]], Bundle],
) -> Iterator[Stretch]:
    """`fit` is told what to leave out."""
    for spans in folds:
        bundle = fit(spans)
        lead_in_s = (SETTLE_HOPS + bundle.window_hops) * HOP_SECONDS
        if hasattr(DECODERS[bundle.model], "adapt"):
            lead_in_s += _ADAPTING_SECONDS
        for span in spans:
            run = runs[span.run]
            source = run.recording.source(bundle.channels, span.start_s - lead_in_s, span.end_s)
            offset_s = source.start / source.info.rate_hz
            decisions = [d._replace(time_s=d.time_s + offset_s) for d in decode(bundle, source)]
            yield Stretch(
                [decision for decision in decisions if decision.time_s > span.start_s],
                [
                    p
                    for p in run.periods
                    if span.start_s <= p.onset_s + REACTION_SECONDS < span.end_s
                ],
                span.run,
            )
