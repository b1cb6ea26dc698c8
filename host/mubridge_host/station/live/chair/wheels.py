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
from mubridge.timing import HOP_SECONDS


class _Standing:
    def step(self, *_: object) -> tuple[int, ...]:
        return STAND


class Wheels:
    """With neither a link nor a virtual chair, it only decodes."""

    def __init__(
        self, bundle: Bundle, info: StreamInfo, link: Link | None, virtual: VirtualChair | None
    ) -> None:
        self._loop, self._rate_hz, self._virtual = Loop(bundle, info), info.rate_hz, virtual
        self._loop.steering = _Standing()
        self._link = virtual.link() if virtual else link
        if self._link and not (kit := self._link.connect()).is_chair:
            raise MubridgeError(f"The controller {kit.name} drives a hand, and not a chair.")

    @contextmanager
    def steered_by(self, steering: Steering) -> Iterator[None]:
        standing, self._loop.steering = self._loop.steering, steering
        try:
            yield
        finally:
            self._loop.steering = standing

    def advance(self, chunk: Chunk) -> tuple[list[Decision], list[Frame]]:
        if self._virtual:
            self._virtual.controller.advance(len(chunk.samples) / self._rate_hz or HOP_SECONDS)
        return self._loop.advance(chunk, self._link)
