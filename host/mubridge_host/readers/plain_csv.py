"""Any table with a row for each sample and a column for each channel."""

import re
from dataclasses import replace

import numpy as np

from mubridge import electrodes
from mubridge.errors import MubridgeError
from mubridge.units import declared_microvolts, given_microvolts
from mubridge_host.readers.boards import unix_unit
from mubridge_host.readers.clock_text import clock_seconds, is_clock, past_midnight
from mubridge_host.readers.columns import REMEDY, Convert, read_columns
from mubridge_host.readers.contents import EEG, OTHER, Channel, Contents, kind_by_name, numbered
from mubridge_host.readers.counters import lost_before
from mubridge_host.readers.event_table import SECONDS_IN
from mubridge_host.readers.hints import Hints
from mubridge_host.readers.labels import LABEL_COLUMNS, Labels
from mubridge_host.readers.layout import Layout, pick_column
from mubridge_host.readers.rows import contents_of, events_in
from mubridge_host.readers.timeline import lay_out
from mubridge_host.tables import MISSING, column_name, parse_number, split_unit

_TIME, _COUNT, _LABEL, _TRIAL, _TEXT, _SIGNAL = "time", "count", "label", "trial", "text", "signal"
_ROLES = {
    _TIME: r"t|(\w+_)?(date)?time(_?stamp)?s?(_\w+|:\d+hz)?|s|secs?|seconds|ms|milliseconds",
    _COUNT: r"|n|#|unnamed:_0|(sample|pack(et|age))?s?_?(index|idx|n|no|num|number|id|count(er)?)?",
    _LABEL: f"({'|'.join(LABEL_COLUMNS)}|stim|sti_?014|status|target|y|state)s?(_?(0|id|channel))?",
    _TRIAL: r"(trial|epoch)(_?(id|index|no|num|number))?",
    OTHER: r"(acc|gyr|aux|analog|digital|batt|other|not_used|event_|subject|participant|session"
    r"|run|block|right_aux).*",
}
_INPUT = re.compile(r"(ch|chan|channel|eeg|exg|e|electrode)([ _.-]*(ch|channel))?[ _.-]*\d+", re.I)
_REFERENCE = re.compile(r"[am][12]", re.IGNORECASE)
_UNIT_ENDING = re.compile(r"(.+)[ _/]([mnu\xb5\u03bc]?V|\w*volts?|[mun]?s|sec)", re.IGNORECASE)
_RATE = re.compile(
    r"\b(?:sampl(?:e|ing)[ _]?(?:rate|freq[a-z]*)|s?rate|sfreq|fs)(?:[ _(\[]+hz[)\]]?)?[\s:=,;\"]+"
    r"(\d+(?:[.,]\d\d?(?!\d)|\.\d+)?)(?![,.]?\d)\s*(k?)",
    re.IGNORECASE,
)
_UNIT = re.compile(r"\bunits?[\s:=,;\"]+(\w+)", re.IGNORECASE)
_MOST_FRACTIONS = 20
_LONGEST_FOOTER = 20  # lines; more that cannot be read are samples
_FEWEST_ROWS = 100  # in a folder, a shorter table is no recording


def _name_and_unit(text: str) -> tuple[str, str]:
    name, unit = split_unit(re.sub(r"(?i)^eeg\.", "", text))
    found = None if unit else _UNIT_ENDING.fullmatch(name)
    return (found[1], found[2]) if found else (name, unit)


def _is_electrode(name: str) -> bool:
    return bool(electrodes.position(name) or _REFERENCE.fullmatch(name))


def is_eeg(layout: Layout) -> bool:
    """Whether a table found in a folder is a recording, and not results, events or people."""
    if len(layout.rows) < _FEWEST_ROWS:
        return False
    names = [_name_and_unit(text)[0] for text in layout.header]
    if any(name and not name.isdecimal() for name in names):
        return sum(_is_electrode(name) or bool(_INPUT.fullmatch(name)) for name in names) > 1
    swings = (np.sign(np.diff(layout.numbers(column))) for column in range(layout.width))
    return sum(bool(np.mean(up[1:] * up[:-1] < 0) > 0.05) for up in swings) > 2


def _roles(layout: Layout, names: list[str]) -> list[str]:
    roles = []
    for column, name in enumerate(names):
        cells = [row[column] for row in layout.rows if row[column].casefold() not in MISSING]
        numbers = layout.numbers(column)
        is_text = 2 * np.count_nonzero(np.isfinite(numbers)) <= len(cells)
        own = column_name(name) if name else None
        named = (role for role in _ROLES if own and re.fullmatch(_ROLES[role], own))
        if _is_electrode(name) or _INPUT.fullmatch(name):
            role = _SIGNAL if cells or _is_electrode(name) else OTHER
        elif not (role := next(named, None)):
            role = _TEXT if is_text else _SIGNAL
            steps = np.diff(numbers)
            if (cells and is_clock(cells[0])) or unix_unit(layout, column):
                role = _TIME
            elif not name and column < 2 and len(steps) > 8:
                if lost_before(numbers) is not None and np.mean(steps != 0) > 0.4:
                    role = _COUNT
                elif np.all(steps > 0) and np.ptp(steps) < 0.6 * np.median(steps):
                    role = _TIME
        if is_text and (
            role in (_COUNT, _TRIAL) or (role == _TIME and not is_clock(*cells[:1] or [""]))
        ):
            role = OTHER
        if role == _LABEL and len(np.unique(numbers[numbers % 1 > 0])) > _MOST_FRACTIONS:
            role = OTHER  # such as an accelerometer's y
        roles.append(role)
    return roles


def _label_column(layout: Layout, roles: list[str], hints: Hints) -> int | None:
    if hints.label_column and not hints.event_table:
        return pick_column(layout, hints.label_column)
    named = [column for column, role in enumerate(roles) if role == _LABEL]
    if len(named) > 1 and not hints.event_table:
        raise MubridgeError(
            f"The events of {layout.path.name} could be in "
            f"{' or '.join(layout.header[column] for column in named)}. Choose with --label-column."
        )
    texts = [column for column, role in enumerate(roles) if role == _TEXT]
    filled = [column for column in texts if any(row[column] for row in layout.rows)]
    return next((found[0] for found in (named, filled, texts) if len(found) == 1), None)


def _is_codes(values: np.ndarray) -> bool:
    """Small whole numbers that change, but seldom. As a channel they would give the class away."""
    values = np.nan_to_num(values)
    changes = int(np.count_nonzero(np.diff(values)))
    return 0 < changes < 0.1 * len(values) and bool(np.all((values % 1 == 0) & (abs(values) < 1e5)))


def _in_seconds(times: np.ndarray, unit: str, rate_hz: float | None) -> np.ndarray | None:
    """Without a unit, only one of s, ms, us and ns gives a rate between 20 Hz and 20 kHz."""
    if unit.casefold() in SECONDS_IN:
        return times * SECONDS_IN[unit.casefold()]
    known = times[np.isfinite(times)]
    lag = int(np.clip(len(known) // 4, 1, 500))
    step = np.median(known[lag:] - known[:-lag]) / lag if len(known) > 1 else 0
    if step == 1 and known[0] < 1e11:  # milliseconds, or merely samples
        return times / rate_hz if rate_hz else None
    units = (unit for unit in (1, 1e-3, 1e-6, 1e-9) if 1 / 20_000 <= step * unit < 1 / 20)
    return next((times * unit for unit in units), None)


def read(layout: Layout, hints: Hints) -> Contents:
    name = layout.path.name
    pairs = [_name_and_unit(text) for text in layout.header or [""] * layout.width]
    names = ["" if own.isdecimal() else own for own, _ in pairs]
    units = [
        own or "".join(layout.units[column : column + 1]) for column, (_, own) in enumerate(pairs)
    ]
    roles = _roles(layout, names)
    if (label := _label_column(layout, roles, hints)) is not None:
        roles[label] = _LABEL
    time, count, trial = (roles.index(r) if r in roles else None for r in (_TIME, _COUNT, _TRIAL))
    signals = [column for column, role in enumerate(roles) if role == _SIGNAL]
    if 2 * sum(_is_electrode(names[column]) for column in signals) > len(signals):
        # Beside electrodes, a column with another name is something else.
        signals = [
            column
            for column in signals
            if _is_electrode(own := names[column])
            or _INPUT.fullmatch(own)
            or kind_by_name(own) != EEG
        ]
    if not signals:
        raise MubridgeError(
            f"{name} has no column of EEG. If it lists a recording's events, give it with "
            "--event-table."
        )

    labels = Labels(name)
    texts: dict[int, Convert] = {} if label is None else {label: labels}
    if time is not None and np.isnan(layout.numbers(time)).all():
        texts[time] = clock_seconds
    numbers = [*signals, *(c for c in (time, count, trial) if c is not None and c not in texts)]
    columns = read_columns(layout, numbers, texts)
    if columns.damaged or columns.cut > _LONGEST_FOOTER:
        raise MubridgeError(f"Cannot read {name}: {columns.first_damage}. {REMEDY}")
    values = columns.values
    held = {column: values[:, place] for place, column in enumerate([*numbers, *texts])}

    stated = _RATE.search(layout.titles)
    stated_hz = stated and (parse_number(stated[1]) or 0) * (1000 if stated[2] else 1)
    stamps = None
    if time is not None and time in texts:
        stamps = past_midnight(held[time])
    elif time is not None:
        unit = units[time] or names[time]
        stamps = _in_seconds(held[time], unit, hints.rate or stated_hz)
    lost = None if count is None else lost_before(held[count])
    timeline = lay_out(name, len(values), stated_hz, hints.rate, stamps, lost)
    if count is not None and lost is not None and np.all(np.diff(held[count]) > 0):
        timeline = replace(timeline, numbers=held[count])

    trials = None if trial is None else held[trial]
    coded = [c for c in signals if not _is_electrode(names[c]) and _is_codes(held[c])]
    events = []
    if label is not None:
        events = events_in(held[label], timeline, labels.names, trials)
    elif len(coded) == 1:
        events = events_in(held[coded[0]], timeline, None, trials)
    signals = [column for column in signals if column not in coded]
    titled = _UNIT.search(layout.titles)
    shared = declared_microvolts(titled[1]) if titled else None
    channels = [
        Channel(
            names[column] or number,
            kind_by_name(names[column]),
            given_microvolts(hints.unit) or declared_microvolts(units[column]) or shared,
        )
        for column, number in zip(signals, numbered(len(signals)), strict=True)
    ]
    notes = [f"The end of {name} is left out: {columns.first_damage}."] * bool(columns.cut)
    return contents_of(channels, values, list(map(numbers.index, signals)), timeline, events, notes)
