"""What a hand can feel."""

from mubridge_firmware.actuators.motors import TRAVEL

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from mubridge_firmware.ports import Board

_READING_MARGIN = 3000
INRUSH_MS = 60
_OVER_WEIGHT = 4


def limit_microvolts(config: dict) -> int:
    """What the sensor gives at the current limit."""
    return config["current_limit_ma"] * config["current_mv_per_amp"]


class Potentiometer:
    def __init__(self, board: "Board", config: dict) -> None:
        self._pin = board.analog(config["position_pin"])
        self._open, closed = config["open_reading"], config["closed_reading"]
        self._span = closed - self._open
        self._lowest = min(self._open, closed) - _READING_MARGIN
        self._highest = max(self._open, closed) + _READING_MARGIN

    def position(self) -> "int | None":
        """None when a broken wire has taken the reading to a rail."""
        reading = self._pin.read_u16()
        if not self._lowest <= reading <= self._highest:
            return None
        return (reading - self._open) * 1000 // self._span * (TRAVEL // 1000)


class CurrentLimit:
    def __init__(self, board: "Board", config: dict) -> None:
        pin, microvolts = board.analog(config["current_pin"]), limit_microvolts(config)
        if hasattr(pin, "read_uv"):  # an ESP32, whose raw scale starts near 0.14 V
            self._read, self._limit = pin.read_uv, microvolts
        else:  # a Pico, whose scale is 0 to 3.3 V
            self._read, self._limit = pin.read_u16, microvolts // 1000 * 65535 // 3300
        self._strain = 0
        #: It reads a current where none flows, so it must not prevent a release.
        self.stuck = False

    def test_at_rest(self) -> None:
        self.stuck = self._read() > self._limit

    def exceeded(self, elapsed_ms: int) -> bool:
        """A dip only wears the count down: under PWM, some samples fall between pulses."""
        weight = _OVER_WEIGHT if self._read() > self._limit else -1
        self._strain = max(self._strain + weight * elapsed_ms, 0)
        if self._strain < _OVER_WEIGHT * INRUSH_MS:
            return False
        self._strain = 0  # or the inrush of the release that follows would trip it again
        return True
