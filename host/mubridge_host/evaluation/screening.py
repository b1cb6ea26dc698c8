"""Which training files of a fold can be learnt from, and whether any copies a tested one."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mubridge.errors import MubridgeError
from mubridge_host import dataset
from mubridge_host.dataset import Layout
from mubridge_host.evaluation.carry_over import carried
from mubridge_host.evaluation.protocols import Fold, grouped
from mubridge_host.evaluation.settings import Settings
from mubridge_host.evaluation.survey import Entry, cut_run, reopen
from mubridge_host.periods import match_events
from mubridge_host.recording import Recording
from mubridge_host.repeats import repeated_periods
from mubridge_host.validation import Run
from mubridge_host.windows import Windows


class _Sample(NamedTuple):
    """As much of a file as it takes to know a copy."""

    entry: Entry
    recording: Recording
    firsts: Windows  #: each period's first window
    repeated: set[int]  #: the periods that are copies within the file itself


def screened(fold: Fold, layout: Layout, settings: Settings) -> Fold:
    """The fold with only the training files that can be used. Refuses a copy of a tested file."""
    if not fold.training:
        return fold
    tested, learnt = [], []
    for entry in fold.tested:
        with suppress(MubridgeError):  # it gets its own error when it is scored
            tested += carried(_sample_files, [entry], layout, settings)
    for own in grouped(fold.training, "person" if fold.strangers else "name"):
        learnt += carried(
            _sample_stranger if fold.strangers else _sample_files, own, layout, settings
        )
    for each in learnt:
        for test in tested:
            repeats = repeated_periods([test.firsts, each.firsts])[1] - each.repeated
            if repeats or test.recording.overlaps(each.recording.identity):
                raise MubridgeError(
                    f"{test.entry.name} and {each.entry.name} hold the same EEG, which would be "
                    "both learnt from and tested on. Remove one, or leave it out with --files."
                )
    if not learnt:
        raise MubridgeError("Nobody else has enough clean trials to learn from. Add more people.")
    return replace(fold, training=[each.entry for each in learnt])


def _sample(entry: Entry, run: Run) -> _Sample:
    windows = run.windows
    periods, at = np.unique(windows.period, return_index=True)
    firsts = replace(windows, signals=windows.signals[at], end_s=windows.end_s[at], period=periods)
    return _Sample(entry, run.recording, firsts, repeated_periods([firsts])[0])


def _sample_files(entries: Sequence[Entry], layout: Layout, settings: Settings) -> list[_Sample]:
    return [_sample(entry, cut_run(entry, layout, settings)) for entry in entries]


def _sample_stranger(own: Sequence[Entry], layout: Layout, settings: Settings) -> list[_Sample]:
    entries = {reopen(entry, settings): entry for entry in own}
    try:
        labels = match_events(settings.events, list(entries))
        runs = dataset.cut_runs(list(entries), labels, layout, settings.trial_seconds)
    except MubridgeError as error:  # one poor session must not stop everybody else's folds
        logging.getLogger("mubridge").warning("%s is not learnt from: %s", own[0].person, error)
        return []
    return [_sample(entries[run.recording], run) for run in runs]
