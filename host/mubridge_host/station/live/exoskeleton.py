"""Strokes of the hand, one frame a hop. Outside a stroke every frame says stop."""

import time
from dataclasses import dataclass

from mubridge.errors import MubridgeError
from mubridge.hand import Toggle
from mubridge.link import Frame, Link
from mubridge.status import Status
from mubridge_firmware import protocol

# The answer times the stroke's start. The loop has nothing else to do until the next hop.
_ANSWER_SECONDS = 0.025


@dataclass
class Stroke:
    side: str
    verb: str
    command: tuple[int, ...]
    frame: int | None = None
    sent_at: float | None = None
    answered_at: float | None = None
    moved: bool = False  #: it did, or it may have
    finished: bool = False


class Exoskeleton:
    def __init__(self, link: Link, side: str) -> None:
        self._link, kit = link, link.connect()
        kit.require_fitted_limits()
        self.axes = kit.hands()
        if side not in self.axes:
            raise MubridgeError(
                f"The prescription is for the {side} hand, and the controller {kit.name} has no "
                f"{side} hand. Check the person, and the exoskeleton."
            )
        self._toggles = {name: Toggle() for name in self.axes}
        self.stroke: Stroke | None = None

    @property
    def status(self) -> Status:
        return self._link.status

    @property
    def is_ready(self) -> bool:
        return self.status.state == protocol.READY and not self.status.moving

    @property
    def may_be_moving(self) -> bool:
        return bool(self.stroke) or self.status.moving or not self.status.connected

    def moving_side(self) -> str | None:
        return next((side for side, axis in self.axes.items() if self.status.motions[axis]), None)

    def percent_closed(self, side: str) -> int:
        return self.status.readings[self.axes[side]]

    def next_verb(self, side: str) -> str:
        return "close" if self._toggles[side].is_open(self.percent_closed(side)) else "open"

    def needs_opening(self, side: str) -> bool:
        return self.percent_closed(side) > 15

    def start(self, side: str, verb: str, by_brain: bool) -> Stroke:
        hand, closes = 1 << self.axes[side], verb == "close"
        triggered = (protocol.CLOSE if closes else protocol.OPEN), hand
        command = triggered if by_brain else (protocol.MOVE, hand, 100 * closes, 100)
        self.stroke = Stroke(side, verb, command)
        return self.stroke

    def halt(self) -> None:
        self.stroke = None

    def send(self) -> Frame:
        if not (stroke := self.stroke):
            return self._link.send_frame(protocol.STOP)
        if stroke.sent_at is not None:
            return self._link.send_frame(protocol.CONTINUE)
        stroke.sent_at = time.monotonic()
        frame = self._link.send_frame(*stroke.command)
        stroke.frame, stroke.moved = frame.number, frame.number is not None
        deadline = stroke.sent_at + _ANSWER_SECONDS
        while self.stroke and not stroke.answered_at and (left := deadline - time.monotonic()) > 0:
            self.listen(left)
        return frame

    def listen(self, wait_seconds: float = 0.0) -> None:
        status, stroke = self._link.poll(wait_seconds), self.stroke
        if not stroke or stroke.sent_at is None:
            return
        if stroke.frame is None or not status.connected:
            self.halt()
        elif stroke.answered_at is None and status.acknowledges(stroke.frame):
            stroke.answered_at = time.monotonic()
            stroke.moved = bool(status.motions[self.axes[stroke.side]])
            if stroke.moved:
                self._toggles[stroke.side].began(stroke.verb)
            else:
                self.halt()
        elif stroke.answered_at and not status.moving:
            stroke.finished = status.state == protocol.READY and not status.notice
            self.halt()
