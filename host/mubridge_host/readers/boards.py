"""What the text files of the OpenBCI GUI and of BrainFlow share: a board's packets, one a line."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from mubridge.sources.catalogue import CYTON_RAIL_UV, GANGLION_RAIL_UV
from mubridge.units import given_microvolts
from mubridge_host.readers.clock_text import clock_seconds, past_midnight
from mubridge_host.readers.columns import Convert, read_columns
from mubridge_host.readers.contents import Channel, Contents, numbered
from mubridge_host.readers.counters import lost_before
from mubridge_host.readers.hints import GAINS, Hints
from mubridge_host.readers.labels import Labels
from mubridge_host.readers.layout import Layout, pick_column
from mubridge_host.readers.rows import contents_of, events_in
from mubridge_host.readers.timeline import lay_out

CYTON, GANGLION = "cyton", "ganglion"
CYTON_FULL_SCALE_UV = CYTON_RAIL_UV * max(GAINS)  # at a gain of 1
_UNIX_SECONDS = (1e9, 1e10)


@dataclass(frozen=True)
class Packet:
    """Which columns hold what."""

    board: str
    eeg: Sequence[int]
    rate_hz: float | None
    stamp: int | None = None  #: Unix time
    clock: int | None = None  #: the time of day, as text
    marker: int | None = None
    names: Sequence[str] = ()
    counter: int = 0
    #: Where the columns between the EEG and the times follow the board's mode: the width of a row
    #: in marker mode, whose only such column is the marker.
    marked_width: int | None = None


def unix_unit(layout: Layout, column: int) -> float | None:
    """The seconds in one of a column's units, if it holds Unix time."""
    typical = np.median(np.nan_to_num(layout.numbers(column)))
    units = (unit for unit in (1, 1e-3) if _UNIX_SECONDS[0] < typical * unit < _UNIX_SECONDS[1])
    return next(units, None)


def rail_of(board: str, microvolts: np.ndarray) -> float:
    """Files do not hold a Cyton's gain, so its rail is the lowest that only spikes pass."""
    if GANGLION in board:
        return GANGLION_RAIL_UV
    if CYTON not in board:
        return math.inf
    largest = np.quantile(abs(np.nan_to_num(microvolts[:: len(microvolts) // 20_000 + 1])), 0.999)
    rails = (CYTON_FULL_SCALE_UV / gain for gain in sorted(GAINS, reverse=True))
    return next((rail for rail in rails if largest < 1.0001 * rail), math.inf)


def read_packets(
    layout: Layout, packet: Packet, hints: Hints, widths: Collection[int] = ()
) -> Contents:
    name, count, marker = layout.path.name, len(packet.eeg), packet.marker
    if hints.label_column and not hints.event_table:
        marker = pick_column(layout, hints.label_column)
    shift = layout.width if packet.marked_width else 0  # so the times count from the end
    stamp = [] if packet.stamp is None else [packet.stamp - shift]
    auxiliary = [1 + count] if packet.marked_width and marker is None else []
    numbers = [packet.counter, *packet.eeg, *stamp, *auxiliary]
    texts: dict[int, Convert] = {}
    if is_clocked := packet.stamp is None and packet.clock not in (None, marker):
        texts[(packet.clock or 0) - shift] = clock_seconds
    labels = Labels(name)
    if marker is not None:
        texts[marker] = labels
    widths = [width for width in widths if width > max([*numbers, *texts])]
    columns = read_columns(layout, numbers, texts, widths)
    values, widths_read = columns.values, columns.widths
    # Where version 5 has its header, a file that was converted for it has zeros.
    if len(values) > 1 and packet.stamp and not values[0, : len(numbers)].any():
        values, widths_read = values[1:], widths_read[1:]
    eeg = values[:, 1 : 1 + count]
    # A stream's first packet is often zeros or, with a Daisy, the mean of zeros and a sample.
    if len(eeg) > 1 and np.all(abs(eeg[0]) <= 0.51 * abs(eeg[1])) and abs(eeg[1]).max() > 1000:
        eeg[0] = eeg[1]

    stamps = past_midnight(values[:, len(numbers)]) if is_clocked else None
    if packet.stamp is not None and (unit := unix_unit(layout, packet.stamp)):
        stamps = values[:, 1 + count] * unit
        stamps[stamps < _UNIX_SECONDS[0]] = np.nan
    lost = lost_before(values[:, 0])
    timeline = lay_out(name, len(values), packet.rate_hz, hints.rate, stamps, lost)
    events = [] if marker is None else events_in(values[:, -1], timeline, labels.names)
    if auxiliary and stamps is not None:
        # A line that is cut short may be as wide, but has no time.
        is_marked = (widths_read == packet.marked_width) & np.isfinite(stamps)
        events = events_in(np.where(is_marked, values[:, len(numbers) - 1], 0), timeline)
        events = [event for event in events if event.label != "0"]
    notes = [f"The last line of {name} is cut short, and is left out."] * (columns.cut == 1)
    if columns.cut > 1:
        notes.append(f"The last {columns.cut} lines of {name} cannot be read, and are left out.")
    if columns.damaged:
        notes.append(
            f"{columns.damaged} damaged line(s) of {name} are left out: {columns.first_damage}."
        )
    microvolts = given_microvolts(hints.unit) or 1.0
    return contents_of(
        [Channel(own, microvolts=microvolts) for own in packet.names or numbered(count)],
        values,
        range(1, 1 + count),
        timeline,
        events,
        notes,
        rail_of(packet.board, eeg) * microvolts,
    )
