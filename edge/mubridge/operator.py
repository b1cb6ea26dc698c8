"""Motion that a person starts, with no EEG: for checks, fittings and passive therapy."""

import time
from collections.abc import Callable

from mubridge.advice import advise
from mubridge.errors import MubridgeError
from mubridge.link import Link
from mubridge.status import Status
from mubridge.timing import HOP_SECONDS
from mubridge_firmware import notices, protocol

PATIENCE_SECONDS = 120  # for somebody to press something
_START_SECONDS = 1.0
_NEAR_PERCENT = 10


class Interrupted(MubridgeError):
    """The controller ended or declined a motion. The message is its advice."""


class Operator:
    """Commands go out only inside these calls, so a frozen caller stops the motion."""

    def __init__(
        self, link: Link, say: Callable[[str], None] = lambda _: None, fitting: bool = False
    ) -> None:
        self.link = link
        self.kit = link.connect()
        if not fitting:
            self.kit.require_fitted_limits()
        self._say = say

    def keep(
        self, command: tuple[int, ...], until: Callable[[Status], bool], seconds: float
    ) -> bool:
        """Repeat a command each hop. Returns whether the condition came true in time."""
        deadline = time.monotonic() + seconds
        next_at = 0.0
        while not until(self.link.status):
            now = time.monotonic()
            if now >= deadline:
                return False
            if now >= next_at:
                next_at = now + HOP_SECONDS
                self.link.send(*command)
            self.link.poll(next_at - now)
        return True

    def wait_until_ready(self) -> None:
        """Passes on the controller's advice until somebody has armed it."""
        said = ""

        def is_ready(status: Status) -> bool:
            nonlocal said
            if status.notice == notices.NOT_FITTED:
                raise Interrupted(advise(status))
            if status.state != protocol.READY and (advice := advise(status)) not in ("", said):
                self._say(said := advice)
            return status.state == protocol.READY

        # The newest status may be old, so first have one that answers a command.
        self._acknowledged((protocol.STOP,))
        if not self.keep((protocol.STOP,), is_ready, PATIENCE_SECONDS):
            raise MubridgeError(f"Nobody armed the controller in {PATIENCE_SECONDS} s. {said}")

    def start_stroke(self, side: str, percent_closed: int, speed_percent: int = 100) -> None:
        hands = self.kit.hands()
        if side not in hands:
            raise MubridgeError(f"{self.kit.name} has no {side} hand.")
        if not (0 <= percent_closed <= 100 and protocol.SLOWEST_MOVE <= speed_percent <= 100):
            raise MubridgeError(
                f"A stroke goes to 0 to 100% closed, at {protocol.SLOWEST_MOVE} to 100% speed."
            )
        self.wait_until_ready()
        if not self._acknowledged((protocol.MOVE, 1 << hands[side], percent_closed, speed_percent)):
            raise Interrupted("The controller did not answer. Check the link.")
        status = self.link.status
        # The acknowledgement may be a later command's.
        is_there = abs(status.readings[hands[side]] - percent_closed) <= _NEAR_PERCENT
        if not (status.moving or is_there):
            raise Interrupted(advise(status) or "The command did not arrive. Check the link.")

    def move(self, side: str, percent_closed: int, speed_percent: int = 100) -> None:
        """One stroke, within the fitted travel and speed. It waits for the arm button."""
        self.start_stroke(side, percent_closed, speed_percent)
        self.keep((protocol.CONTINUE,), lambda status: not status.moving, PATIENCE_SECONDS)
        status = self.link.status
        if status.notice or status.state != protocol.READY:
            raise Interrupted(advise(status) or "The stroke was interrupted.")

    def _acknowledged(self, command: tuple[int, ...]) -> bool:
        """Send it once, and wait for a status that has seen it or a later command."""
        counter = self.link.send(*command)
        if counter is None:
            return False
        idle = protocol.CONTINUE if command[0] == protocol.MOVE else protocol.STOP
        return self.keep((idle,), lambda status: status.acknowledges(counter), _START_SECONDS)
