"""What the firmware's parts need of each other. Only the type checker imports this module."""

from typing import Any, Protocol


class Clock(Protocol):
    def ticks_ms(self) -> Any: ...

    def ticks_diff(self, later: Any, earlier: Any) -> int: ...

    def sleep_ms(self, duration: int) -> Any: ...


class Board(Clock, Protocol):
    """Pins are opened once, by number. Outputs start low, and inputs are pulled up."""

    def input(self, pin: int) -> Any:
        """Has `value()`."""

    def output(self, pin: int) -> Any:
        """Has `value(level)`."""

    def pwm(self, pin: int, hertz: int) -> Any:
        """Has `duty_ns(width)`."""

    def analog(self, pin: int) -> Any:
        """Has `read_u16()`, and `read_uv()` where the board has a calibration."""

    def i2c(self, scl_pin: int, sda_pin: int) -> Any:
        """Has `writeto(address, data)` and `readfrom_into(address, buffer)`."""

    def watchdog(self, timeout_ms: int) -> Any:
        """Starts it for good. Has `feed()`."""

    def collect(self) -> int:
        """Collect garbage, and return the microseconds that it took."""
        ...

    def was_restarted(self) -> bool:
        """Whether the watchdog caused the last reset."""
        ...


class Transport(Protocol):
    def read_into(self, buffer: bytearray, wait_ms: int) -> int:
        """Copy what has arrived, waiting at most `wait_ms` for it, and return its length."""
        ...

    def write(self, frame: bytearray) -> None:
        """Send the frame, or drop what would block."""

    def vouch(self) -> None:
        """The other end has just shown that it holds the key."""


# MicroPython has no `/` in signatures; two underscores also make a parameter positional.
class Actuator(Protocol):
    """Commands only set its goals. `step` and `switch_off` alone touch the outputs."""

    device: int
    capabilities: int

    def understands(self, __action: int, __first: int, __second: int, __third: int) -> bool: ...

    def is_neutral(self, action: int) -> bool:
        """Whether the action can never start motion."""
        ...

    def command(self, __action: int, __first: int, __second: int, __third: int) -> int:
        """Returns a notice if it declines."""
        ...

    def halt(self) -> None:
        """Ramp to a stop."""

    def switch_off(self) -> None:
        """Stop at once, with the outputs off."""

    def release(self) -> None:
        """Start to let go of the person."""

    def step(self, elapsed_ms: int, armed: bool) -> int:
        """Returns a notice if a limit or a fault has stopped it."""
        ...

    def obstacle(self) -> int:
        """A notice if it must not be armed."""
        ...

    def motion(self, axis: int) -> int: ...

    def reading(self, axis: int) -> int:
        """In percent: how closed the left or right hand is, or a chair's speed or turn."""
        ...
