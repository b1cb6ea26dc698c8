"""The faults that the board emulator can inject."""

from collections.abc import Callable
from typing import NamedTuple


class Injection(NamedTuple):
    packets: int  #: how many packets it lasts; the board sends 250 a second
    #: From a packet, its index in the fault and the packets before the fault, to the bytes sent.
    damage: Callable[[bytes, int, list[bytes]], bytes]


def _lose(packet: bytes, index: int, past: list[bytes]) -> bytes:
    return b""


def _false_header(packet: bytes, index: int, past: list[bytes]) -> bytes:
    # Once a header is lost, the parser takes the first channel's top byte for every header.
    return (packet[:2] + b"\xa0" + packet[3:])[index == 0 :]


UNPLUG = "unplug"
INJECTIONS = {
    "lost-packet": Injection(1, _lose),
    "lost-packets": Injection(20, _lose),
    "lost-256": Injection(256, _lose),  # the counter comes round and shows no gap
    "silence": Injection(750, _lose),
    "flipped-bit": Injection(1, lambda p, *_: p[:2] + bytes([p[2] ^ 0x40]) + p[3:]),
    "lost-byte": Injection(1, lambda p, *_: p[:10] + p[11:]),
    "bad-footer": Injection(1, lambda p, *_: p[:-1] + b"\x00"),
    "false-header": Injection(250, _false_header),
    "rail": Injection(250, lambda p, *_: p[:2] + b"\x7f\xff\xff" + p[5:]),
    "flat": Injection(250, lambda p, index, past: p[:2] + past[-1][2:5] + p[5:]),
    "repeat": Injection(500, lambda p, index, past: past[index % len(past)]),
}
