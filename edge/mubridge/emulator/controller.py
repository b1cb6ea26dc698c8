"""The real firmware on CPython, with perfect servos and an attendant who always arms it."""

import os
import time
from collections.abc import Callable, Sequence
from types import SimpleNamespace

from mubridge.emulator.terminal import TerminalDevice
from mubridge_firmware import config, fitting, keys
from mubridge_firmware.assembly import assemble

_ARM_PIN, _EMERGENCY_STOP_PIN = 2, 3
_CLICK_MS = 60
_CONFIG = {
    "format": config.FORMAT,
    "board": "pico-w",
    "link": {"kind": "usb"},
    "panel": {
        "arm_pin": _ARM_PIN,
        "emergency_stop_pin": _EMERGENCY_STOP_PIN,
        "release_pin": 4,
        "maintenance_pin": 5,
    },
}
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
_PINS = {
    "left": {"pulse_pin": 13, "position_pin": 27},
    "right": {"pulse_pin": 15, "position_pin": 26},
}


class _Servo:
    """Is its own position sensor."""

    def __init__(self) -> None:
        self._pulse_ns = 1_000_000

    def duty_ns(self, width: int) -> None:
        self._pulse_ns = width or self._pulse_ns

    def read_u16(self) -> int:
        return self._pulse_ns // 50


class _Board:
    """Is its own watchdog."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._servos: dict[int, _Servo] = {}
        for pins in _PINS.values():
            self._servos |= dict.fromkeys(pins.values(), _Servo())

    def ticks_ms(self) -> int:
        return int(1000 * self._clock())

    def ticks_diff(self, later: int, earlier: int) -> int:
        return later - earlier

    def input(self, pin: int) -> SimpleNamespace:
        if pin == _ARM_PIN:
            return SimpleNamespace(value=lambda: self.ticks_ms() // _CLICK_MS % 2)
        return SimpleNamespace(value=lambda: pin != _EMERGENCY_STOP_PIN)

    def pwm(self, pin: int, *_: int) -> _Servo:
        return self._servos[pin]

    analog = pwm

    def watchdog(self, _: int) -> "_Board":
        return self

    def feed(self) -> None:
        """A busy computer stalls for longer than a board's watchdog would bear."""

    def collect(self) -> int:
        return 0

    def was_restarted(self) -> bool:
        return False


class VirtualController(TerminalDevice):
    """Is the firmware's transport. `on_command` hears of each command applied."""

    def __init__(
        self,
        on_command: Callable[[], None] = lambda: None,
        hands: Sequence[str] = ("right",),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.key = os.urandom(keys.KEY_SIZE)
        self._on_command = on_command
        sections = {f"{side}_hand": _HAND | _PINS[side] for side in hands}
        settings = config.check(_CONFIG | sections)
        fittings = dict.fromkeys(sections, fitting.WHOLE_TRAVEL)
        # _Board has only the kinds of pin that this configuration uses.
        self._controller = assemble(_Board(clock), self, settings, self.key, fittings)  # pyright: ignore[reportArgumentType]

    def _serve(self) -> None:
        channel = self._controller.channel
        before = channel.received
        self._controller.run_pass()
        for _ in range(channel.received - before):
            self._on_command()

    def read_into(self, buffer: bytearray, wait_ms: int) -> int:
        data = self._receive(wait_ms / 1000, len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def write(self, frame: bytearray) -> None:
        self._transmit(bytes(frame), 0)

    def vouch(self) -> None:
        """A cable has no stranger to send away."""
