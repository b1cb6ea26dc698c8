"""BrainFlow's own files: a board's rows as columns, with no header. The GUI saves them too."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from mubridge.errors import MubridgeError
from mubridge.sources.catalogue import brainflow_ids, find_board
from mubridge_host.readers.boards import Packet, read_packets, unix_unit
from mubridge_host.readers.contents import Contents
from mubridge_host.readers.counters import lost_before
from mubridge_host.readers.hints import Hints
from mubridge_host.readers.layout import Layout

# These need no BrainFlow library, which its wheel lacks on ARM.
_OPENBCI = (
    Packet("cyton", range(1, 9), 250, 22, marker=23),
    Packet("cyton-daisy", range(1, 17), 125, 30, marker=31),
    Packet("ganglion", range(1, 5), 200, 13, marker=14),
)
# On other boards the user places the electrodes, whatever names BrainFlow has for them.
_HEADSETS = ("muse", "notion", "crown", "brainbit", "unicorn", "enophone")


@cache
def _boards() -> dict[str, Packet]:
    boards = {packet.board: packet for packet in _OPENBCI}
    with suppress(ImportError, OSError):
        from brainflow.exit_codes import BrainFlowError

        from mubridge.sources.brainflow_driver import BoardShim

        BoardShim.disable_board_logger()
        for name, number in brainflow_ids().items():
            with suppress(BrainFlowError, KeyError):
                rows = BoardShim.get_board_descr(number)
                names = rows.get("eeg_names", "").split(",") if name.startswith(_HEADSETS) else []
                packet = Packet(
                    name,
                    rows["eeg_channels"],
                    rows["sampling_rate"],
                    rows["timestamp_channel"],
                    marker=rows["marker_channel"],
                    counter=rows.get("package_num_channel", 0),
                    names=names if len(names) == len(rows["eeg_channels"]) else (),
                )
                boards.setdefault(name, packet)
    return boards


def _fitting(layout: Layout) -> list[Packet]:
    """The boards with that many columns. Before version 4, BrainFlow had none for markers."""
    width, fitting = layout.width - (not any(row[-1] for row in layout.rows)), []
    for packet in _boards().values():
        assert packet.stamp is not None and packet.marker is not None
        if width == max(packet.stamp, packet.marker, *packet.eeg) + 1:
            fitting.append(packet)
        elif packet in _OPENBCI and width == packet.marker:
            fitting.append(replace(packet, marker=None))
    return fitting


def _stamped(layout: Layout) -> list[Packet]:
    return [packet for packet in _fitting(layout) if unix_unit(layout, packet.stamp or 0)]


def recognises(layout: Layout) -> bool:
    has_names = any(name and not name.isdecimal() for name in layout.header)
    if has_names or layout.width < 7:
        return False
    is_stamped = any(unix_unit(layout, layout.width - back) for back in (1, 2, 3))
    return is_stamped and bool(_stamped(layout))


def read(layout: Layout, hints: Hints) -> Contents:
    name = layout.path.name
    if hints.recorded_with:
        board, _ = find_board(hints.recorded_with)
        if not (packets := [packet for packet in _fitting(layout) if packet.board == board]):
            fitting = ", ".join(packet.board for packet in _fitting(layout)) or "no board's"
            raise MubridgeError(
                f"{name} has {layout.width} columns, which are not a {board}'s; they could be "
                f"{fitting}. Correct --recorded-with."
            )
        return read_packets(layout, packets[0], hints)
    packets = _likely(layout)
    if len({tuple(packet.eeg) for packet in packets}) > 1:
        raise MubridgeError(
            f"{name} does not say which board it is from, and could be from "
            f"{', '.join(packet.board for packet in packets)}. Name it with --recorded-with."
        )
    packet = packets[0]
    if len({each.rate_hz for each in packets}) > 1 and packet.board != "cyton":
        packet = replace(packet, rate_hz=None)  # the time stamps tell
    if len({tuple(each.names) for each in packets}) > 1:
        packet = replace(packet, names=())
    return read_packets(layout, packet, hints)


def _likely(layout: Layout) -> list[Packet]:
    """Boards with equally many columns differ in their packets' last byte, or in how they count."""
    packets, counters = _stamped(layout), layout.numbers(0)
    step = np.median(np.diff(counters)) if lost_before(counters) is not None else None
    by_name = {packet.board: packet for packet in packets}
    if "cyton-daisy" in by_name and step == 2:
        return [by_name["cyton-daisy"]]
    if "ganglion" in by_name and np.mean(np.diff(counters) == 0) > 0.3:
        return [by_name["ganglion"]]
    if "cyton" in by_name and 0xC0 <= np.median(layout.numbers(12)) <= 0xC6:
        return [packet for packet in packets if "cyton" in packet.board]
    return packets
