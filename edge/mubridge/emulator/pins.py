"""A controller's board: perfect servos and converters, and an attendant who always arms it."""

from collections.abc import Callable
from types import SimpleNamespace

from mubridge_firmware import config

_CLICK_MS = 60
_PANEL = {"arm_pin": 2, "emergency_stop_pin": 3, "maintenance_pin": 5}
_HAND = {
    "kind": "servo",
    "open_us": 1000,
    "closed_us": 2000,
    "open_reading": 20_000,
    "closed_reading": 40_000,
    "own_stroke_ms": 500,
    "stroke_ms": 1500,
    "duty_percent": 100,
}
_HAND_PINS = {
    "left": {"pulse_pin": 13, "position_pin": 27},
    "right": {"pulse_pin": 15, "position_pin": 26},
}
_CHAIR = {
    "kind": "proportional",
    "enable_pin": 15,
    "scl_pin": 17,
    "sda_pin": 16,
    "speed_address": 0x60,
    "turn_address": 0x61,
    "speed_neutral": 2048,
    "turn_neutral": 2048,
    "speed_swing": 1500,
    "turn_swing": 1500,
    "reverse_percent": 15,
}


def _checked(panel: dict, **sections: dict) -> dict:
    board = {"format": config.FORMAT, "board": "pico-w", "link": {"kind": "usb"}}
    return config.check(board | {"panel": _PANEL | panel} | sections)


def hand_settings(*sides: str) -> dict:
    return _checked({"release_pin": 4}, **{f"{s}_hand": _HAND | _HAND_PINS[s] for s in sides})


def chair_settings() -> dict:
    """The firmware's default ramps and limits, with a slow reverse."""
    return _checked({"hold_to_run_pin": 4, "bumper_pin": 7, "stop_pin": 8}, chair=_CHAIR)


class _Servo:
    """Is its own position sensor."""

    def __init__(self) -> None:
        self._pulse_ns = 1_000_000

    def duty_ns(self, width: int) -> None:
        self._pulse_ns = width or self._pulse_ns

    def read_u16(self) -> int:
        return self._pulse_ns // 50


class Pins:
    """Is its own watchdog and I2C bus. `pressed` holds panel switches, such as `bumper`."""

    def __init__(self, settings: dict, clock: Callable[[], float]) -> None:
        self._panel, self._clock = settings["panel"], clock
        self._servos: dict[int, _Servo] = {}
        for pins in _HAND_PINS.values():
            self._servos |= dict.fromkeys(pins.values(), _Servo())
        self._armed_ms: int | None = None
        self.outputs: dict[int, bool] = {}
        self.codes: dict[int, int] = {}  #: of each converter, by its address
        self.pressed: set[str] = set()
        self.attended = True

    def ticks_ms(self) -> int:
        return int(1000 * self._clock())

    def ticks_diff(self, later: int, earlier: int) -> int:
        return later - earlier

    def input(self, pin: int) -> SimpleNamespace:
        (name,) = (key.removesuffix("_pin") for key, own in self._panel.items() if own == pin)
        is_closed = name in ("emergency_stop", "bumper") or (
            name == "stop" and self._panel["stop_switch"] == "normally-closed"
        )
        return SimpleNamespace(value=lambda: self._is_pressed(name) == is_closed)

    def _is_pressed(self, name: str) -> bool:
        now, is_armed = self.ticks_ms(), self.outputs.get(self._panel["armed_light_pin"])
        if name == "arm":
            return self.attended and not is_armed and not now // _CLICK_MS % 2
        if name != "hold_to_run":
            return name in self.pressed
        # Only a press that begins after the arming counts.
        if not (is_armed and self.attended):
            self._armed_ms = None
        elif self._armed_ms is None:
            self._armed_ms = now
        return self._armed_ms is not None and now - self._armed_ms > _CLICK_MS

    def output(self, pin: int) -> SimpleNamespace:
        return SimpleNamespace(value=lambda level: self.outputs.__setitem__(pin, bool(level)))

    def pwm(self, pin: int, *_: int) -> _Servo:
        return self._servos[pin]

    analog = pwm

    def i2c(self, *_: int) -> "Pins":
        return self

    def writeto(self, address: int, packet: bytearray) -> None:
        self.codes[address] = packet[0] << 8 | packet[1]

    def readfrom_into(self, address: int, echo: bytearray) -> None:
        echo[1:] = (self.codes[address] << 4).to_bytes(2, "big")

    def watchdog(self, _: int) -> "Pins":
        return self

    def feed(self) -> None:
        """A busy computer stalls for longer than a board's watchdog would bear."""

    def collect(self) -> int:
        return 0

    def was_restarted(self) -> bool:
        return False
