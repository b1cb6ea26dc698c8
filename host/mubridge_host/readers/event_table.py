"""A table of events beside a recording, and how it joins the recording's own."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mubridge.errors import MubridgeError
from mubridge_host.events import Event, Label, in_order, loose_label, plain_label
from mubridge_host.readers.clock_text import clock_seconds, is_clock
from mubridge_host.readers.contents import Contents
from mubridge_host.readers.hints import CLOCK, SAMPLES, Hints
from mubridge_host.readers.labels import LABEL_COLUMNS, NO_LABEL
from mubridge_host.tables import MISSING, Row, Table, column_name, read_table, split_unit

SECONDS_IN = {
    **dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 1e-3),
    **{"us": 1e-6, "\u03bcs": 1e-6, "ns": 1e-9, "min": 60.0},
}
_IN_SAMPLES = ("sample", "samples", "sample_index", "sample_number")


def _with_units(*names: str) -> tuple[str, ...]:
    endings = ("", *(f"_{unit}" for unit in (*SECONDS_IN, *_IN_SAMPLES[:2])))
    return tuple(name + ending for ending in endings for name in names)


_ONSETS = (
    *_with_units("onset", "time", "start", "timestamp", "onset_time", "start_time", "time_stamp"),
    *("seconds", *_IN_SAMPLES, *_with_units("latency")),
)
_DURATIONS = _with_units("duration", "length")
_ENDS = _with_units("end", "stop", "offset", "end_time", "stop_time")
_CODES = ("value", "event_id", "name")
_UNNAMED = "event"  # in a table of times alone
_FILES = ("file", "filename", "file_name", "recording")


@dataclass(frozen=True)
class Listed:
    events: tuple[Event, ...]
    notes: tuple[str, ...] = ()


def _unit(column: str) -> str:
    name, unit = split_unit(column)
    unit = unit or name.rpartition("_")[2]
    return SAMPLES if unit in _IN_SAMPLES or name in _IN_SAMPLES else unit * (unit in SECONDS_IN)


def _label_columns(table: Table, hints: Hints, timing: Sequence[str | None]) -> list[str]:
    """The first of these that a row fills holds its label."""
    if hints.label_column:
        if not (found := table.find(column_name(str(hints.label_column)))):
            raise MubridgeError(
                f"{table.name} has no column {hints.label_column}. It has "
                f"{', '.join(table.columns)}. Correct --label-column."
            )
        return [found]
    named = [own for name in (*LABEL_COLUMNS, *_CODES) if (own := table.find(name, name + "s"))]
    others = [column for column in table.columns if column not in (*timing, *_IN_SAMPLES)]
    if not named and len(others) > 1:
        raise MubridgeError(
            f"The labels in {table.name} could be in {' or '.join(others)}. Choose with "
            "--label-column."
        )
    return named or others


def _onsets(table: Table, rows: Sequence[Row], column: str) -> np.ndarray:
    cells = [row.cells[column] for row in rows]
    if cells and all(map(is_clock, cells)):
        return clock_seconds(cells)
    return np.array([table.number(row, column) for row in rows], float)


def _to_seconds(times: np.ndarray, unit: str, contents: Contents) -> np.ndarray:
    timeline = contents.timeline
    if unit == SAMPLES:
        return timeline.seconds_of(times) if timeline else times / contents.rate_hz
    if unit != CLOCK:
        return times * SECONDS_IN[unit]
    if not timeline or timeline.clock is None:
        raise MubridgeError(
            "This recording has no time stamps. Give --event-times s, ms or samples."
        )
    # Like the stamps themselves, these may be in any unit; only one brings them near.
    typical, middle = np.nanmedian(times), timeline.clock[len(timeline.clock) // 2]
    scale = min((1, 1e-3, 1e-6, 1e-9), key=lambda scale: abs(typical * scale - middle))
    return timeline.seconds_at(times * scale)


def _inside(onsets_s: np.ndarray, contents: Contents) -> np.ndarray:
    return (onsets_s >= -1 / contents.rate_hz) & (onsets_s <= contents.samples / contents.rate_hz)


def _counted_in(table: Table, column: str, times: np.ndarray, contents: Contents) -> str:
    """What the onsets count, where their name and their size leave no doubt."""

    def share(unit: str) -> float:
        return float(np.mean(_inside(_to_seconds(times, unit, contents), contents)))

    named = _unit(column)
    unit = named or ("" if column.startswith("latency") else "s")
    clock = contents.timeline and contents.timeline.clock
    if unit != SAMPLES and clock is not None and abs(clock[0]) > 2 / contents.rate_hz:
        from_start, on_clock = share(unit or "s"), share(CLOCK)
        if on_clock > 0.5 >= from_start:
            return CLOCK
        if min(on_clock, from_start) > 0.5 and not column.startswith("onset"):
            unit = ""
    if not unit or not (share(unit) > 0.5 or (named and share(unit))):
        raise MubridgeError(
            f"In {table.name}, {column} runs from {times.min():g} to {times.max():g}, and the "
            f"recording lasts {contents.samples / contents.rate_hz:g} s. If they belong together, "
            "say what it counts with --event-times: s, ms or samples from the first sample, or "
            "clock for the recording's own time stamps."
        )
    return unit


def read_listed(path: Path, stem: str, contents: Contents, hints: Hints, is_bids: bool) -> Listed:
    """The events of the table at `path`, for the recording whose name starts with `stem`."""
    table = read_table(path, *_ONSETS)
    onset, duration, end = (table.find(*names) for names in (_ONSETS, _DURATIONS, _ENDS))
    assert onset is not None
    file = None if is_bids else table.find(*_FILES)
    columns = _label_columns(table, hints, (onset, duration, end, file))
    rows = [row for row in table.rows if row.cells[onset].casefold() not in MISSING]
    notes = []
    if untimed := len(table.rows) - len(rows):
        notes.append(f"{untimed} row(s) of {table.name} have no {onset}, and are left out.")
    if file:
        own = re.compile(rf"(.*[/\\])?{re.escape(stem)}(\.\w+)*", re.IGNORECASE)
        if not (rows := [row for row in rows if own.fullmatch(row.cells[file])]):
            raise MubridgeError(f"No row of {table.name} has {stem} as its {file}. Add its events.")
    if not rows or (is_bids and not columns):
        return Listed((), tuple(notes))
    times = _onsets(table, rows, onset)
    unit = hints.event_times or ("s" if is_bids else _counted_in(table, onset, times, contents))
    onsets_s, lengths_s = _to_seconds(times, unit, contents), np.zeros(len(rows))
    if duration:
        own_unit = _unit(duration) or ("s" if unit == CLOCK else unit)
        scale = 1 / contents.rate_hz if own_unit == SAMPLES else SECONDS_IN[own_unit]
        lengths_s = _onsets(table, rows, duration) * scale
    elif end:
        lengths_s = _to_seconds(_onsets(table, rows, end), unit, contents) - onsets_s

    events, codes, inside = [], defaultdict(set), _inside(onsets_s, contents)
    spans = zip(rows, onsets_s.tolist(), np.nan_to_num(lengths_s).tolist(), inside, strict=True)
    for row, onset_s, length_s, is_inside in spans:
        cells = [row.cells[column] for column in columns]
        labels = [plain_label(cell) for cell in cells if cell.casefold() not in NO_LABEL]
        label, code, *_ = [*labels, "", ""] if columns else [_UNNAMED, ""]
        event = Event(max(onset_s, 0.0), label, max(length_s + min(onset_s, 0.0), 0.0))
        if label and (is_inside or onset_s < 0 < event.duration_s):
            events.append(event)
            codes[label].add(code)
    # A code stands for a label only if neither comes with anything that the other leaves out.
    shared = {code for own in codes.values() if len(own) > 1 for code in own}
    aliases = {label: list(own - shared - {""}) for label, own in codes.items()}
    if unused := len(rows) - len(events):
        notes.append(f"{unused} row(s) of {table.name} have no label or lie outside {stem}.")
    return Listed(in_order(_aliased(events, aliases), contents.rate_hz), tuple(notes))


def _aliased(events: Sequence[Event], aliases: Mapping[str, Sequence[str]]) -> list[Event]:
    labels: dict[str, str] = {}
    for text in {event.label for event in events}:
        label = labels[text] = Label(text)
        label.aliases = (*getattr(text, "aliases", ()), *aliases.get(text, ()))
    return [replace(event, label=labels[event.label]) for event in events]


def joined(own: Sequence[Event], listed: Listed, rate_hz: float) -> Listed:
    """The table's events, with those of the recording that it does not list again.

    A label is listed again if the table has it too, or has labels of its own for just those
    moments. They then answer to it, so that `--events` may name either.
    """
    onsets, slack = [event.onset_s for event in listed.events], 1.5 / rate_hz
    totals, twinned, pairs = Counter(), Counter(), defaultdict(Counter)
    kept = []
    for event in own:
        first = bisect_left(onsets, event.onset_s - slack)
        near = listed.events[first : min(bisect_right(onsets, event.onset_s + slack), first + 16)]
        twins = {other.label for other in near if other.is_bad == event.is_bad}
        if not (event.is_bad and twins):
            kept.append(event)
            totals[event.label] += 1
            twinned[event.label] += bool(twins)
            pairs[event.label].update(twins)
    counts, aliases = Counter(event.label for event in listed.events), defaultdict(list)
    spellings, replaced = set(map(loose_label, counts)), set()
    for label in totals:
        others = pairs[label]
        if 2 * twinned[label] > totals[label] and all(others[o] >= counts[o] for o in others):
            replaced.add(label)
            for other in others:
                aliases[other].append(label)
        elif loose_label(label) in spellings:
            replaced.add(label)
    kept = [event for event in kept if event.is_bad or event.label not in replaced]
    return Listed(in_order([*kept, *_aliased(listed.events, aliases)], rate_hz), listed.notes)
