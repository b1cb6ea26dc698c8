"""A board or a link that the user gives. Whatever the decoder says, the only command is STOP."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mubridge.bench.answers import PATIENCE_SECONDS
from mubridge.bench.intervals import summarise
from mubridge.bench.result import EMULATED, REAL, SIMULATED, Delivery, Devices
from mubridge.bench.tap import tap
from mubridge.bench.workload import Workload
from mubridge.errors import MubridgeError
from mubridge.link import open_link, parse_link
from mubridge.pipeline import Pipeline
from mubridge.sources import Chunk, LiveSource, StreamInfo
from mubridge.sources.choice import LSL, choose_source
from mubridge.stopwatch import split_hops
from mubridge.timing import HOP_SECONDS, samples_per_hop
from mubridge_firmware import protocol


@dataclass(frozen=True)
class Attached:
    """As `mubridge run` takes them."""

    board: str | None = None
    port: str | None = None
    montage: Sequence[str] | None = None
    link: str | None = None
    unit: str | None = None


class _Hop(NamedTuple):
    arrived_at: float
    sending_at: float
    sent_at: float
    frame: int | None
    valid: bool


class _Turn(NamedTuple):
    workload: Workload
    hops: int
    pipeline: Pipeline
    signal: Iterator[Chunk] | None  #: simulated, if there is no board


class Arrival(NamedTuple):
    at: float
    samples: int
    counters: np.ndarray | None


def driver_of(source: LiveSource | None) -> str | None:
    return getattr(source, "driver", None)


def _origin(port: str | None) -> str:
    """No hardware has a pseudo-terminal for its port."""
    return EMULATED if port and os.path.realpath(port).startswith("/dev/pts/") else REAL


class DeviceBench:
    """A context manager, which opens the devices. `turns` gives each bundle its count of hops."""

    def __init__(self, attached: Attached, turns: Sequence[tuple[Workload, int]]) -> None:
        self._attached, self._address = attached, attached.link or "virtual"
        self._link_kind, link_port = parse_link(self._address)
        self._link_origin = EMULATED if self._link_kind == "virtual" else _origin(link_port)
        self._board = None
        if attached.board:
            self._board = choose_source(
                attached.board, attached.port, attached.montage, attached.unit
            )
        # All is made now: a missing channel is then named before anything opens, and no samples
        # pile up between turns.
        self._turns = [self._prepare(*turn) for turn in turns]
        self._hops: dict[Workload, list[_Hop]] = {workload: [] for workload, _ in turns}
        self._arrivals: list[Arrival] = []

    def _prepare(self, workload: Workload, count: int) -> _Turn:
        if self._board:
            return _Turn(workload, count, Pipeline(workload.bundle, self._board.info), None)
        signal = _paced(workload.samples(count), workload.info.rate_hz)
        return _Turn(workload, count, Pipeline(workload.bundle, workload.info), signal)

    def __enter__(self) -> "DeviceBench":
        with ExitStack() as stack:
            self._link = stack.enter_context(open_link(self._address))
            self._answers = tap(self._link)
            if self._board:
                stack.enter_context(self._board)
            self._link.connect()
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def play(self) -> None:
        stream = self._board.chunks() if self._board else iter(())
        for workload, count, pipeline, signal in self._turns:
            warm_up = workload.warm_up_hops
            hops = self._decode(pipeline, signal or stream, warm_up + count)
            self._hops[workload] += hops[warm_up : warm_up + count]
        last, until = self._link.send(protocol.STOP), time.monotonic() + PATIENCE_SECONDS
        while last is not None and time.monotonic() < until:
            if self._link.poll(0.01).acknowledges(last):
                break

    def _decode(self, pipeline: Pipeline, chunks: Iterator[Chunk], count: int) -> list[_Hop]:
        hops = []
        for chunk in chunks:
            arrived_at = time.monotonic()
            for decision in pipeline.push(chunk):
                sending_at, frame = time.monotonic(), self._link.send(protocol.STOP)
                valid = decision.probabilities is not None
                hops.append(_Hop(arrived_at, sending_at, time.monotonic(), frame, valid))
            if len(chunk.samples):
                self._arrivals.append(Arrival(arrived_at, len(chunk.samples), chunk.counters))
            else:
                self._link.send(protocol.STOP)  # or a silent board would end the session
            if len(hops) >= count:
                return hops
        raise MubridgeError("The stream ended early. Keep it going, or give fewer --seconds.")

    def result(self, workload: Workload) -> Devices:
        hops = self._hops[workload]
        answered = [
            (hop, at)
            for hop in hops
            if hop.frame is not None and (at := self._answers.time_of(hop.frame, hop.sending_at))
        ]
        whole_ms = [1000 * (at - hop.arrived_at) for hop, at in answered]
        trips_ms = [1000 * (at - hop.sending_at) for hop, at in answered]
        name = (self._attached.board or "none").strip().lower()
        origin = _origin(self._attached.port)
        if not self._board or name.startswith("synthetic"):
            origin = SIMULATED
        return Devices(
            board=name,
            board_origin="streamed" if name == LSL else origin,
            driver=driver_of(self._board),
            link=self._link_kind,
            link_origin=self._link_origin,
            delivery=delivery(self._arrivals, self._board.info) if self._board else None,
            arrival_to_frame_ms=summarise([1000 * (hop.sent_at - hop.arrived_at) for hop in hops]),
            frame_to_acknowledgement_ms=summarise(trips_ms) if answered else None,
            arrival_to_acknowledgement_ms=summarise(whole_ms) if answered else None,
            unanswered=len(hops) - len(answered),
            missed_deadlines=len(hops) - sum(_in_time(*pair) for pair in answered),
            hops_without_window=sum(not hop.valid for hop in hops),
        )


def _in_time(hop: _Hop, answered_at: float) -> bool:
    """A radio may have several frames on their way, so only the sending must fit in a hop."""
    sent = hop.sent_at - hop.arrived_at <= HOP_SECONDS
    return sent and answered_at - hop.arrived_at <= protocol.LEASE_MS / 1000


def _paced(samples: np.ndarray, rate_hz: float) -> Iterator[Chunk]:
    for raw in split_hops(samples, rate_hz):
        time.sleep(HOP_SECONDS)
        yield Chunk(raw)


def delivery(arrivals: Sequence[Arrival], info: StreamInfo) -> Delivery:
    """Jitter is how far the time between two hops' arrivals is from 40 ms."""
    times = np.array([each.at for each in arrivals])
    totals = np.cumsum([each.samples for each in arrivals])
    completed = np.floor(totals / float(samples_per_hop(info.rate_hz)) + 1e-9).astype(int)
    # The first chunk is left out, since it may hold whatever came before anything was read.
    hop_times = np.concatenate([times[:1], np.repeat(times[1:], np.diff(completed))])
    if len(hop_times) < 2:
        raise MubridgeError("The board gave all its samples at once. Give more --seconds.")
    lost, counters = None, [each.counters for each in arrivals if each.counters is not None]
    if (rule := info.counter) and counters:
        lost = round(rule.lost(np.concatenate(counters).tolist()))
    return Delivery(
        jitter_ms=summarise(1000 * np.abs(np.diff(hop_times) - HOP_SECONDS)),
        samples=int(totals[-1]),
        lost_samples=lost,
        rate_hz=round(float((totals[-1] - totals[0]) / (times[-1] - times[0])), 2),
    )
