"""The runtime's own loop, which steers only while an activity lets it."""

from collections.abc import Iterator
from contextlib import contextmanager

from mubridge.bundle import Bundle
from mubridge.driving.moves import STAND
from mubridge.emulator.chair import VirtualChair
from mubridge.errors import MubridgeError
from mubridge.link import Frame, Link
from mubridge.loop import Loop, Steering
from mubridge.pipeline import Decision
from mubridge.sources import Chunk, StreamInfo
from mubridge.status import Status
from mubridge.timing import HOP_SECONDS


class Wheels:
    """With neither a link nor a virtual chair, it only decodes."""

    def __init__(
        self, bundle: Bundle, info: StreamInfo, link: Link | None, virtual: VirtualChair | None
    ) -> None:
        self._loop, self._virtual = Loop(bundle, info), virtual
        self._loop.steering = self
        self._steering: Steering | None = None
        self._link = virtual.link() if virtual else link
        if self._link and not (kit := self._link.connect()).is_chair:
            raise MubridgeError(f"The controller {kit.name} drives a hand, and not a chair.")

    @contextmanager
    def steered_by(self, steering: Steering) -> Iterator[None]:
        self._steering = steering
        try:
            yield
        finally:
            self._steering = None

    def advance(self, chunk: Chunk) -> tuple[list[Decision], list[Frame]]:
        return self._loop.advance(chunk, self._link)

    def step(self, decision: Decision | None, status: Status, was_sent: bool) -> tuple[int, ...]:
        if self._virtual:  # a hop at a time, however many a chunk holds
            self._virtual.controller.advance(HOP_SECONDS)
        return self._steering.step(decision, status, was_sent) if self._steering else STAND
