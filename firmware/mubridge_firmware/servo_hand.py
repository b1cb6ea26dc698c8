"""A hand moved by one hobby servo or R/C linear actuator."""

from mubridge_firmware import protocol

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from mubridge_firmware.ports import PulsePin


class ServoHand:
    """Slews the pulse between two widths, so the servo stops wherever the firmware stops.

    A servo reports no position. There are no pulses until the first stroke, which starts from open.
    """

    device = protocol.DEVICE_HAND

    def __init__(
        self, pin: "PulsePin", open_us: int = 1000, closed_us: int = 2000, stroke_ms: int = 1500
    ) -> None:
        pin.duty_ns(0)
        if min(open_us, closed_us) < 500 or max(open_us, closed_us) > 2500:
            raise ValueError("open_us and closed_us must be within 500 to 2500")
        if not 500 <= stroke_ms <= 10_000:
            raise ValueError("stroke_ms must be within 500 to 10000")
        self._pin = pin
        self._open_us = open_us
        self._travel_us = closed_us - open_us
        self._stroke_ms = stroke_ms
        self._closed_ms = 0

    def percent_closed(self) -> int:
        return 100 * self._closed_ms // self._stroke_ms

    def move(self, closing: bool, elapsed_ms: int) -> bool:
        """Travel for that long. Returns whether the stroke has further to go."""
        moved = self._closed_ms + (elapsed_ms if closing else -elapsed_ms)
        self._closed_ms = min(max(moved, 0), self._stroke_ms)
        pulse_us = self._open_us + self._travel_us * self._closed_ms // self._stroke_ms
        self._pin.duty_ns(1000 * pulse_us)
        return self._closed_ms != (self._stroke_ms if closing else 0)

    def switch_off(self) -> None:
        """Drive the pin low. `deinit()` or a reset could freeze it high."""
        self._pin.duty_ns(0)
