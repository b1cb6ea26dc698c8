"""The real firmware on CPython, behind a pseudo-terminal or stepped by its caller."""

import os
import time
from collections.abc import Callable
from typing import Any

from mubridge.emulator.pins import Pins, hand_settings
from mubridge.emulator.terminal import TerminalDevice
from mubridge_firmware import fitting, keys
from mubridge_firmware.assembly import assemble
from mubridge_firmware.controller import Controller

PASS_SECONDS = 0.01


def _boot(transport: Any, settings: dict, clock: Callable[[], float]) -> tuple[Controller, Any]:
    """The attendant watches the armed light, so there is one, on a pin that no board has."""
    settings = settings | {"panel": settings["panel"] | {"armed_light_pin": -1}}
    pins: Any = Pins(settings, clock)  # it has only the kinds of pin that an emulated kit uses
    fittings = dict.fromkeys(fitting.HANDS, fitting.WHOLE_TRAVEL)
    return assemble(pins, transport, settings, transport.key, fittings), pins


class VirtualController(TerminalDevice):
    """Is the firmware's transport. `on_command` hears of each command applied.

    `settings` are a checked configuration, by default a right hand's.
    """

    def __init__(
        self,
        on_command: Callable[[], None] = lambda: None,
        settings: dict | None = None,
    ) -> None:
        self.key = os.urandom(keys.KEY_SIZE)
        self._on_command = on_command
        self._controller, _ = _boot(self, settings or hand_settings("right"), time.monotonic)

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


class _Cable:
    """The firmware's end of it."""

    def __init__(self) -> None:
        self.key = os.urandom(keys.KEY_SIZE)
        self.inward, self.outward = bytearray(), bytearray()

    def read_into(self, buffer: bytearray, wait_ms: int) -> int:
        count = min(len(buffer), len(self.inward))
        buffer[:count], self.inward[:count] = self.inward[:count], b""
        return count

    def write(self, frame: bytearray) -> None:
        self.outward += frame

    def vouch(self) -> None:
        """A cable has no stranger to send away."""


class SteppedController:
    """Is the runtime's wire to it. Its time passes only in `advance`, or while that wire waits.

    So it keeps step with a signal at any speed. `after_pass` is given each pass's seconds.
    """

    def __init__(
        self, settings: dict, after_pass: Callable[[float], object] = lambda _: None
    ) -> None:
        self.now_s, self._cable, self._after_pass = 0.0, _Cable(), after_pass
        self.key = self._cable.key
        self._controller, self.pins = _boot(self._cable, settings, lambda: self.now_s)
        self.supervisor = self._controller.supervisor

    def advance(self, seconds: float) -> None:
        end_s = self.now_s + seconds
        while (step_s := min(PASS_SECONDS, end_s - self.now_s)) > 1e-9:
            self.now_s += step_s
            self._controller.run_pass()
            self._after_pass(step_s)

    def read(self, wait_seconds: float) -> bytes:
        if wait_seconds and not self._cable.outward:
            self.advance(min(wait_seconds, 0.001))
        data, self._cable.outward[:] = bytes(self._cable.outward), b""
        return data

    def write(self, frame: bytes) -> None:
        self._cable.inward += frame

    def close(self) -> None:
        """There is nothing to give back."""
