"""A few seconds of a board's samples: their timing, their losses, and the electrodes."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mubridge.checkup import Finding
from mubridge.checkup.dongle import check_dongle, check_latency_timer
from mubridge.contact import ContactCheck, summary
from mubridge.errors import MubridgeError
from mubridge.guard.faults import Fault
from mubridge.guard.packets import CounterCheck
from mubridge.sources import Chunk, StreamInfo
from mubridge.sources.board import Board
from mubridge.sources.catalogue import find_board
from mubridge.sources.port import parse_address
from mubridge.timing import HOP_SECONDS

LISTEN_SECONDS = 4.0
START_SECONDS = 0.5  # a board may be slow to start, and its first samples then count as stale
BURST_SECONDS = 1.5 * HOP_SECONDS
_RADIO_REMEDY = (
    "Bring the dongle closer, on an extension cable and away from USB 3 ports and Wi-Fi, and "
    "check the board's battery."
)


class Arrival(NamedTuple):
    at: float
    chunk: Chunk


def check_board(name: str, port: str | None, montage: Sequence[str]) -> Iterator[Finding]:
    try:
        board = Board(name, port, montage)
        if serial_port := parse_address(port).serial_port:
            for finding in check_dongle(find_board(name)[0], serial_port):
                yield finding
                if finding.passed is False:
                    return
            yield from check_latency_timer(serial_port)
        with board:
            arrivals = _listen(board)
    except MubridgeError as error:
        yield Finding(False, str(error))
        return
    yield from judge_stream(arrivals, board.info)


def _listen(board: Board) -> list[Arrival]:
    """From the first sample on. The board gives up by itself if none comes."""
    arrivals: list[Arrival] = []
    for chunk in board.chunks():
        if arrivals or len(chunk.samples):
            arrivals.append(Arrival(time.monotonic(), chunk))
            if arrivals[-1].at - arrivals[0].at > LISTEN_SECONDS:
                break
    return arrivals


def judge_stream(arrivals: Sequence[Arrival], info: StreamInfo) -> Iterator[Finding]:
    yield _judge_timing(arrivals)
    chunks = [arrival.chunk for arrival in arrivals]
    yield from _judge_losses(chunks, info)
    yield _judge_electrodes(chunks, info)


def _judge_timing(arrivals: Sequence[Arrival]) -> Finding:
    times, counts = np.array([(at, len(chunk.samples)) for at, chunk in arrivals]).T
    waits = np.diff(times[counts > 0], append=times[-1])
    # The wait before the typical sample, which one stall or silence does not move.
    each = np.repeat(waits[:-1], counts[counts > 0][1:].astype(int))
    usual = float(np.median(each if len(each) else waits))
    timing = f"every {1000 * usual:.0f} ms as a rule, and after {1000 * waits.max():.0f} at worst"
    if len(each) and usual > BURST_SECONDS:
        return Finding(
            False,
            f"Samples come in bursts: {timing}, where a hop is {1000 * HOP_SECONDS:.0f} ms. "
            "Set the dongle's latency_timer to 1, and plug it straight into this computer, "
            "with no hub or virtual machine between.",
        )
    if any(chunk.stale for at, chunk in arrivals if at > times[0] + START_SECONDS):
        return Finding(
            False,
            f"Some samples were too late to decode. They came {timing}. {_RADIO_REMEDY} "
            "If this computer is busy, close other programs.",
        )
    return Finding(True, f"Samples come steadily: {timing}.")


def _judge_losses(chunks: Sequence[Chunk], info: StreamInfo) -> Iterator[Finding]:
    if not info.counter:
        yield Finding(None, "This board's packet counter is not known, so losses cannot be seen.")
        return
    counters = [n for chunk in chunks if chunk.counters is not None for n in chunk.counters]
    check, size = CounterCheck(info.counter, info.rate_hz), round(info.rate_hz * HOP_SECONDS)
    starts = range(0, len(counters), size)
    faults = [fault for start in starts if (fault := check(counters[start : start + size]))]
    if faults:
        passed = False if Fault.GAP in faults else None
        effect = "too few to stop decoding" if passed is None else "which would stop decoding"
        text = f"Packets were lost in {len(faults)} of {len(starts)} hops, {effect}."
        yield Finding(passed, f"{text} {_RADIO_REMEDY}")
    else:
        yield Finding(True, f"The packet counter shows no loss in {len(counters)} samples.")


def _judge_electrodes(chunks: Sequence[Chunk], info: StreamInfo) -> Finding:
    if set(info.channels) == {"-"}:
        return Finding(None, "To check the electrodes, name them with --montage.")
    check = ContactCheck(info)
    for chunk in chunks:
        check.push(chunk)
    contacts = check.contacts()
    if contacts[0].state == "waiting":
        return Finding(None, "Too few samples came to check the electrodes.")
    poor = ", ".join(f"{one.name} ({one.state})" for one in contacts if one.state != "good")
    return Finding(not poor, summary(contacts) + (poor and f" Poor: {poor}."))
