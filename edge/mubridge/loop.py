"""The live loop: each processed hop becomes one frame to the controller."""

import math
from collections.abc import Callable, Mapping
from typing import Protocol

from mubridge.bundle import Bundle
from mubridge.guard.faults import Fault
from mubridge.hand import Hand
from mubridge.link import Frame, Link
from mubridge.pipeline import Decision, Pipeline
from mubridge.recorder import Recorder
from mubridge.sources import Chunk, Source, StreamInfo
from mubridge.status import Status
from mubridge_firmware import protocol

#: Called after each hop's frame has gone, and must not block. The decision is None in a silence.
Observer = Callable[[Decision | None, Status | None], None]


class Steering(Protocol):
    def step(self, decision: Decision | None, status: Status, was_sent: bool, /) -> tuple[int, ...]:
        """A chair's command for this hop, or for a silence."""
        ...


class Loop:
    """It drives hands, unless it is given a chair's `steering`."""

    def __init__(
        self, bundle: Bundle, info: StreamInfo, actions: Mapping[str, str] | None = None
    ) -> None:
        self._pipeline = Pipeline(bundle, info)
        self.hand = Hand(bundle.classes, actions)
        self.steering: Steering | None = None
        self._was_sent = True

    def handle(
        self, chunk: Chunk, link: Link | None, recorder: Recorder | None = None
    ) -> list[Decision]:
        """Decode a chunk, send its frames, and record both."""
        decisions, frames = self.advance(chunk, link)
        if recorder:
            recorder.hop(chunk, decisions, frames)
        return decisions

    def advance(self, chunk: Chunk, link: Link | None) -> tuple[list[Decision], list[Frame]]:
        frames = [link.send_frame(protocol.STOP)] if link and chunk.stale else []
        decisions = self._pipeline.push(chunk)
        if self.steering:
            frames += self._steer(self.steering, decisions, chunk.stale, link)
        elif link:
            for decision in decisions:
                if decision.fault is not Fault.STALE:
                    action = self.hand.action(decision.command, link.status.readings)
                    frames.append(link.send_frame(*action))
        return decisions, frames

    def _steer(
        self, steering: Steering, decisions: list[Decision], stale: bool, link: Link | None
    ) -> list[Frame]:
        frames = []
        for decision in decisions or [None] * stale:
            command = steering.step(decision, link.poll() if link else Status(), self._was_sent)
            if link and decision and decision.fault is not Fault.STALE:
                frames.append(link.send_frame(*command))
                self._was_sent = frames[-1].number is not None
        return frames

    def run(
        self,
        source: Source,
        link: Link | None = None,
        observe: Observer | None = None,
        seconds: float = math.inf,
        recorder: Recorder | None = None,
    ) -> None:
        """Decode until the source ends, or until it has given `seconds` of signal."""
        if link and not self.steering:
            self.hand.attach(link.connect())
        for chunk in source.chunks():
            decisions = self.handle(chunk, link, recorder)
            status = link.status if link else None
            if observe and chunk.stale and not decisions:
                observe(None, status)
            for decision in decisions:
                if observe:
                    observe(decision, status)
                if decision.time_s >= seconds:
                    return
