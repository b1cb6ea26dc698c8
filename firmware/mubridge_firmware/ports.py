"""What the firmware needs from its board. Only the type checker imports this module."""

from typing import Any, Protocol


class Clock(Protocol):
    """MicroPython's `time` module is one."""

    def ticks_ms(self) -> Any: ...

    def ticks_diff(self, later: Any, earlier: Any, /) -> int: ...


class PulsePin(Protocol):
    """A `machine.PWM` running at 50 Hz is one."""

    def duty_ns(self, value: int, /) -> Any: ...


class Transport(Protocol):
    def read(self, wait_ms: int, /) -> bytes:
        """Whatever has arrived, waiting at most `wait_ms` for the first byte."""
        ...

    def write(self, frame: bytes, /) -> None:
        """Send the frame, or drop it if that would block."""
        ...
