"""What a Cyton writes to its SD card: a counter and 24-bit counts, in hexadecimal."""

import re
from itertools import pairwise

import numpy as np

from mubridge.errors import MubridgeError
from mubridge_host.readers.boards import CYTON_FULL_SCALE_UV
from mubridge_host.readers.contents import Channel, Contents, numbered
from mubridge_host.readers.counters import lost_before
from mubridge_host.readers.hints import Hints
from mubridge_host.readers.layout import Layout, blocks_of_lines
from mubridge_host.readers.rows import contents_of
from mubridge_host.readers.timeline import lay_out

_FLAGS = re.IGNORECASE | re.MULTILINE | re.ASCII
_RATES_HZ = 250 * 2 ** np.arange(7)
# The firmware stamps each start and stop of the stream with its milliseconds, under swapped names.
_STAMP = re.compile(r"%(?:START|STOP) AT\n([0-9A-F]{8})$", _FLAGS)
_FOOTER = "%Total time"  # past it lies whatever the card held before


def _row(inputs: int) -> re.Pattern[str]:
    return re.compile(
        rf"^[0-9A-F]{{2}}(?:,[0-9A-F]{{6}}){{{inputs}}}(?=,[0-9A-F]{{4}}\b|,? *$)", _FLAGS
    )


def _inputs(layout: Layout) -> int | None:
    text = "\n".join(layout.lines)
    counts = {inputs: len(_row(inputs).findall(text)) for inputs in (8, 16)}
    inputs = max(counts, key=counts.__getitem__)
    return inputs if 2 * counts[inputs] > sum("," in line for line in layout.lines) else None


def recognises(layout: Layout) -> bool:
    return bool(_inputs(layout) or _STAMP.match("\n".join(layout.lines[:2])))


def read(layout: Layout, hints: Hints) -> Contents:
    name = layout.path.name
    if not (inputs := _inputs(layout)):
        raise MubridgeError(f"{name} is from a Cyton's SD card, but has no samples. Give another.")
    packets, stamps = _packets(layout, inputs)
    counts = np.zeros((len(packets), inputs, 4), np.uint8)
    counts[:, :, :0:-1] = packets[:, 1:].reshape(-1, inputs, 3)
    values = counts.view("<i4")[:, :, 0]
    values >>= 8
    lost = lost_before(packets[:, 0].astype(np.int64))
    lost = np.zeros(len(packets) - 1, np.int64) if lost is None else lost

    # Of the stamps at one row, the first ends a stream and the last starts the next.
    spans = [(a, b) for a, b in pairwise(stamps) if b[0] > a[0] and b[1] > a[1]]
    rate_hz = None
    if spans:
        measured = 1000 * sum(b[0] - a[0] for a, b in spans) / sum(b[1] - a[1] for a, b in spans)
        rate_hz = next((float(hz) for hz in _RATES_HZ if abs(measured / hz - 1) < 0.05), None)
    known_hz = hints.rate or rate_hz
    if not known_hz or not hints.gain:
        needed = {"sampling rate": "--rate 250"} if not known_hz else {}
        needed |= {"gain": "--gain 24"} if not hints.gain else {}
        raise MubridgeError(
            f"{name} is from a Cyton's SD card, and does not hold its {' or '.join(needed)}. Give "
            f"{' '.join(needed.values())}, unless the board was set otherwise."
        )
    for (row, stopped_ms), (same_row, started_ms) in pairwise(stamps):
        if 0 < row == same_row < len(packets) and started_ms > stopped_ms:
            lost[row - 1] = round((started_ms - stopped_ms) / 1000 * known_hz)
    timeline = lay_out(name, len(packets), rate_hz, hints.rate, lost=lost)
    rail_uv = CYTON_FULL_SCALE_UV / hints.gain
    channels = [Channel(own, microvolts=rail_uv / (2**23 - 1)) for own in numbered(inputs)]
    return contents_of(channels, values, range(inputs), timeline, (), (), rail_uv)


def _packets(layout: Layout, inputs: int) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """(rows, bytes); and each stamp, as the rows before it and its milliseconds."""
    row, packets, stamps = _row(inputs), bytearray(), []
    size, held = 1 + 3 * inputs, []
    for block in blocks_of_lines(layout.path):
        lines = held + block
        held = [lines.pop()] if lines and lines[-1].endswith(" AT") else []
        text, footer, _ = "\n".join(lines).partition(_FOOTER)
        for odd, part in enumerate(_STAMP.split(text)):
            if odd % 2:
                stamps.append((len(packets) // size, int(part, 16)))
            else:
                packets += bytes.fromhex("".join(row.findall(part)).replace(",", ""))
        if footer:
            break
    if not packets:
        raise MubridgeError(f"{layout.path.name} ends before its first sample. Give another file.")
    return np.frombuffer(packets, np.uint8).reshape(-1, size), stamps
