"""The real firmware on CPython, with nothing on its pin."""

import time
from collections.abc import Callable

from mubridge.emulator.terminal import TerminalDevice
from mubridge_firmware.controller import Controller
from mubridge_firmware.servo_hand import ServoHand


class VirtualController(TerminalDevice):
    """Is the firmware's clock, pin and transport. `on_command` hears of each command applied."""

    def __init__(self, on_command: Callable[[], None] = lambda: None) -> None:
        self._on_command = on_command
        self._controller = Controller(ServoHand(self), self, self)

    def _serve(self) -> None:
        channel = self._controller.channel
        before = channel.received
        self._controller.run_pass()
        for _ in range(channel.received - before):
            self._on_command()

    def ticks_ms(self) -> int:
        return time.monotonic_ns() // 1_000_000

    def ticks_diff(self, later: int, earlier: int) -> int:
        return later - earlier

    def duty_ns(self, value: int) -> None:
        """There is no servo: the position reaches the runtime in the firmware's status."""

    def read(self, wait_ms: int) -> bytes:
        return self._receive(wait_ms / 1000)

    def write(self, frame: bytes) -> None:
        self._transmit(frame, 0)
