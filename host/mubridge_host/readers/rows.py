"""A recording that was parsed into memory, with its lost samples put back in their places."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mubridge.guard.packets import TOLERATED_LOSS_SECONDS, CounterRule
from mubridge_host.events import BOUNDARY, Event, in_order, plain_label
from mubridge_host.readers.contents import Channel, Contents
from mubridge_host.readers.timeline import Timeline

_LEVEL_SECONDS = 0.5  # codes that are held for longer than this are classes, and not pulses


@dataclass(frozen=True, eq=False)
class Rows:
    values: np.ndarray  #: (rows, at least channels)
    columns: np.ndarray  #: each channel's
    timeline: Timeline

    def read(self, columns: np.ndarray, start: int, stop: int) -> np.ndarray:
        """A loss that the guard would tolerate is bridged by a line. A longer one is NaN."""
        places, columns = self.timeline.places, self.columns[columns]
        wanted = np.arange(start, min(stop, self.timeline.samples))
        after = np.searchsorted(places, wanted)
        with np.errstate(invalid="ignore"):  # a damaged file may hold signalling NaNs
            samples = self.values[np.ix_(after, columns)].astype(np.float64, copy=False)
        if len(missing := np.flatnonzero(places[after] != wanted)):
            after = after[missing]
            step = places[after] - places[after - 1]
            share = (places[after] - wanted[missing]) / step
            share[step - 1 > TOLERATED_LOSS_SECONDS * self.timeline.rate_hz] = np.nan
            with np.errstate(invalid="ignore", over="ignore"):
                change = self.values[np.ix_(after - 1, columns)] - samples[missing]
                samples[missing] += share[:, None] * change
        return samples

    def counters(self, start: int, stop: int) -> np.ndarray:
        """They skip once for each lost sample, so the guard counts the losses as it did live."""
        wanted = np.arange(start, stop)
        return 2 * wanted - np.searchsorted(self.timeline.places, wanted, "right")


def contents_of(
    channels: Sequence[Channel],
    values: np.ndarray,
    columns: Sequence[int],
    timeline: Timeline,
    events: Iterable[Event],
    notes: Iterable[str] = (),
    rail_uv: float = math.inf,
) -> Contents:
    rate_hz, lost = timeline.rate_hz, timeline.samples - len(values)
    joins = [Event(float(timeline.places[row] / rate_hz), BOUNDARY) for row in timeline.restarts]
    return Contents(
        tuple(channels),
        rate_hz,
        timeline.samples,
        Rows(values, np.array(columns, int), replace(timeline, clock=None, numbers=None)),
        in_order([*events, *joins], rate_hz),
        rail_uv,
        CounterRule(2**40) if lost else None,
        timeline,
        lost,
        (*notes, *timeline.notes),
    )


def events_in(
    codes: np.ndarray,
    timeline: Timeline,
    labels: Sequence[str] | None = None,
    trials: np.ndarray | None = None,
) -> list[Event]:
    """An event for each run of one code in a column. With `labels`, the codes index those.

    NaN is no event. Nor is 0, where it is the background to pulses.
    """
    blank = np.isnan(codes)
    changes = (codes[1:] != codes[:-1]) & ~(blank[1:] & blank[:-1])
    if trials is not None:
        changes |= np.diff(np.nan_to_num(trials)) != 0
    starts = np.r_[0, np.flatnonzero(changes) + 1]
    ends = timeline.places[np.r_[starts[1:], len(codes)] - 1] + 1
    kept = ~blank[starts]
    onsets_s = timeline.places[starts[kept]] / timeline.rate_hz
    events = [
        Event(onset_s, labels[int(code)] if labels else plain_label(repr(code)), end_s - onset_s)
        for code, onset_s, end_s in zip(
            codes[starts[kept]].astype(float).tolist(),
            onsets_s.tolist(),
            (ends[kept] / timeline.rate_hz).tolist(),
            strict=True,
        )
    ]
    coded = [event for event in events if event.label != "0"]
    are_held = coded and np.median([event.duration_s for event in coded]) > _LEVEL_SECONDS
    return events if are_held or blank.mean() > 0.5 else coded
