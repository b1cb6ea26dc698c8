"""The state machine that owns the actuator. It moves only under an unexpired command."""

from mubridge_firmware import protocol

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from mubridge_firmware.ports import Clock
    from mubridge_firmware.servo_hand import ServoHand

# After a slow pass the hand goes on from where it was, instead of jumping to catch up.
_LONGEST_STEP_MS = 20


class Supervisor:
    def __init__(self, hand: "ServoHand", clock: "Clock") -> None:
        self.hand = hand
        self.state = protocol.HOLDING
        self.notice = protocol.NO_NOTICE
        self._clock = clock
        self._commanded_at = self._stepped_at = clock.ticks_ms()
        self._lease_ms = 0

    def stop(self, notice: int = protocol.NO_NOTICE) -> None:
        self.state = protocol.HOLDING
        self.notice = notice

    def command(self, device: int, action: int, stamp: int) -> None:
        """`stamp` echoes this controller's clock, which proves how old the command can be."""
        now = self._clock.ticks_ms()
        self._expire(now)  # first, or a command after a gap would revive the old stroke
        age_ms = (now - stamp) & protocol.STAMP_MASK
        if device != self.hand.device or action > protocol.CLOSE:
            self.stop(protocol.REFUSED)
        elif age_ms >= protocol.LEASE_MS:
            self.stop(protocol.LATE)
        elif action == protocol.STOP:
            self.stop()
        else:
            self._commanded_at = now
            self._lease_ms = protocol.LEASE_MS - age_ms
            if action != protocol.CONTINUE:
                self.state = protocol.CLOSING if action == protocol.CLOSE else protocol.OPENING
                self.notice = protocol.NO_NOTICE

    def step(self) -> None:
        now = self._clock.ticks_ms()
        elapsed_ms = min(self._clock.ticks_diff(now, self._stepped_at), _LONGEST_STEP_MS)
        self._stepped_at = now
        self._expire(now)
        closing = self.state == protocol.CLOSING
        if self.state != protocol.HOLDING and not self.hand.move(closing, elapsed_ms):
            self.stop()

    def _expire(self, now: int) -> None:
        moving = self.state != protocol.HOLDING
        if moving and self._clock.ticks_diff(now, self._commanded_at) >= self._lease_ms:
            self.stop(protocol.EXPIRED)
