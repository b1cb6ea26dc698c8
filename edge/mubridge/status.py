"""What a controller says of itself."""

import struct
from typing import NamedTuple

from mubridge.errors import MubridgeError
from mubridge_firmware import keys, notices, protocol

SIDES = "left", "right"
_HAND_MOTIONS = {protocol.RISING: "closing", protocol.FALLING: "opening"}


class Kit(NamedTuple):
    version: int
    device: int
    capabilities: int
    identity: bytes

    @property
    def name(self) -> str:
        return keys.kit_name(self.identity)

    @property
    def is_chair(self) -> bool:
        return self.device == protocol.DEVICE_CHAIR

    def require_fitted_limits(self) -> None:
        if self.capabilities & protocol.FITTING:
            raise MubridgeError(f"{self.name} is being fitted. Take its jumper off, and reset it.")

    def hands(self) -> dict[str, int]:
        """Each hand's axis in a status. Its bit in a command is `1 << axis`."""
        sides = self.capabilities if self.device == protocol.DEVICE_HAND else 0
        return {name: axis for axis, name in enumerate(SIDES) if sides & 1 << axis}


class Status(NamedTuple):
    """The two axes are the left and the right hand, or a chair's speed and turn."""

    connected: bool = False
    state: int = protocol.DISARMED
    notice: int = notices.NONE
    motions: tuple[int, int] = (protocol.STILL, protocol.STILL)
    readings: tuple[int, int] = (0, 0)
    switches: int = 0
    acknowledged: int = 0

    @property
    def armed(self) -> bool:
        return self.state in (protocol.PAUSED, protocol.READY)

    @property
    def moving(self) -> bool:
        return any(self.motions)

    @property
    def percent_closed(self) -> int:
        """Of two hands, the more closed."""
        return max(self.readings)

    def acknowledges(self, frame: int) -> bool:
        """Whether the controller has seen that frame, or a later one."""
        return (self.acknowledged - frame) % 256 < 128

    def activity(self, axis: int) -> str:
        """What that hand is doing, in a word."""
        if not self.connected:
            return "offline"
        return _HAND_MOTIONS.get(self.motions[axis], "holding" if self.armed else "disarmed")


class Health(NamedTuple):
    """Since the controller's last reset. The count of noise wraps at 65,536."""

    longest_pass_ms: int
    longest_collection_us: int
    noise_bytes: int


def read_status(content: bytes) -> tuple[int, Status]:
    """(the stamp, the rest)."""
    stamp, state, notice, first, second, *rest = struct.unpack(protocol.STATUS_FIELDS, content)
    motions = state >> 4 & 3, state >> 6
    return stamp, Status(True, state & 15, notice, motions, (first, second), *rest)
