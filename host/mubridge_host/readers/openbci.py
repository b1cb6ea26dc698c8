"""Text from the OpenBCI GUI, and from its converter of SD-card files.

Every generation has a counter and then microvolts. What follows differs: up to five auxiliary
values; from version 3 the time of day; from 4 also Unix time; from 5 all of BrainFlow's rows
under a header, and so, from 5.1, markers.
"""

import re
from dataclasses import replace

from mubridge.errors import MubridgeError
from mubridge_host.readers.boards import CYTON, GANGLION, Packet, read_packets, unix_unit
from mubridge_host.readers.clock_text import is_clock
from mubridge_host.readers.contents import Contents
from mubridge_host.readers.hints import Hints
from mubridge_host.readers.labels import LABEL_COLUMNS
from mubridge_host.readers.layout import Layout
from mubridge_host.tables import column_name, parse_number

_AUXILIARY = 3
# Versions 3 and 4 write as many as the board's mode has, and that can change within a file.
_MARKER_MODE, _MODES = 1, (1, 2, 3, 5)


def recognises(layout: Layout) -> bool:
    is_titled = re.search(r"^\W*%\s*(OpenBCI|OBCI)", layout.titles, re.IGNORECASE | re.MULTILINE)
    return bool(is_titled or _named(layout, "exg channel"))


def _named(layout: Layout, start: str) -> list[int]:
    return [at for at, name in enumerate(layout.header) if name.casefold().startswith(start)]


def _stated(layout: Layout, key: str, value: str = r"\d+(?:[.,]\d+)?") -> str:
    found = re.search(rf"%\s*{key}\s*=\s*({value})", layout.titles, re.IGNORECASE)
    return found[1] if found else ""


def read(layout: Layout, hints: Hints) -> Contents:
    name, width = layout.path.name, layout.width
    if not layout.rows:
        raise MubridgeError(
            f"{name} has a header but no samples: the stream was not started while it was being "
            "recorded. Give another file."
        )
    row = layout.rows[len(layout.rows) // 2]
    clock = next((column for column in range(1, width) if is_clock(row[column])), None)
    stamp = next((c for c in reversed(range(5, width)) if unix_unit(layout, c)), None)
    before_times = min(column for column in (clock, stamp, width) if column is not None)
    values = sum(bool(cell) for cell in row[1:before_times])
    count = int(parse_number(_stated(layout, "Number of channels")) or 0)
    count = count or next((inputs for inputs in (16, 8, 4) if inputs <= values), values)
    eeg = _named(layout, "exg channel") or range(1, 1 + min(count, width))
    if not eeg or eeg[-1] >= before_times:
        raise MubridgeError(
            f"{name} should have {count} channels, but its lines have {values} values. Check that "
            "it is as the GUI saved it."
        )
    # People add a column of labels to the GUI's own.
    added = [at for at, own in enumerate(layout.header) if column_name(own) in LABEL_COLUMNS]
    marker = next(iter(added or _named(layout, "marker")), None)
    if marker is None and stamp and stamp + 1 < width and parse_number(row[stamp + 1]) is not None:
        marker = stamp + 1
    board = _stated(layout, "Board", r"\S+").casefold() or (GANGLION if count == 4 else CYTON)
    rate_hz = parse_number(_stated(layout, "Sample Rate"))
    if not (rate_hz or hints.rate or stamp or clock):
        raise MubridgeError(
            f"{name} does not hold its sampling rate. Give it with --rate: a Cyton writes to its "
            "SD card at --rate 250 unless it was set otherwise."
        )
    # From an SD card, only some lines have the accelerometer.
    widths = (1 + count, 1 + count + _AUXILIARY) if before_times == width else ()
    packet = Packet(board, eeg, rate_hz, stamp, clock, marker)
    auxiliary = before_times - 1 - count
    if clock and not layout.header and marker is None and auxiliary in _MODES:
        widths = [width - auxiliary + mode for mode in _MODES]
        packet = replace(packet, marked_width=width - auxiliary + _MARKER_MODE)
    return read_packets(layout, packet, hints, widths)
