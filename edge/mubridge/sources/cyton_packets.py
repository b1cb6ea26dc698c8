"""From a Cyton's bytes to microvolts, exactly as BrainFlow reads them, damaged ones included.

A packet is A0, a counter, eight signed big-endian 24-bit counts, six other bytes, and C0 to C6.
"""

import re

import numpy as np

PACKET_HZ = 250
PACKET_BYTES = 33
INPUT_LETTERS = "12345678QWERTYUI"
_GAINS = (1, 2, 4, 6, 8, 12, 24)
_GAIN_COMMAND = re.compile(rf"x([{INPUT_LETTERS}])[01]([0-6])\d{{4}}X|d")
# A bad footer costs all 33 bytes. Searching them for another header would recover sooner, but
# packets have no checksum, so it would also take more payload for packets.
_CANDIDATE = re.compile(rb"\xa0.{0,32}", re.DOTALL)


def _microvolts_per_count(gain: int) -> float:
    return 4.5 / (2**23 - 1) / gain * 1e6  # in BrainFlow's order, which fixes the last bit


class CytonParser:
    """With Daisy, a sample is an odd packet (inputs 1-8) and the latest even one (9-16).

    It takes the even one's counter, so that the guard sees the loss of either.
    """

    def __init__(self, daisy: bool) -> None:
        self._halves = 2 if daisy else 1
        self._scales = np.full(8 * self._halves, _microvolts_per_count(_GAINS[-1]))
        self._unfinished = b""
        self._even = bytes(PACKET_BYTES)
        self._even_is_new = False

    def follow(self, command: str) -> None:
        """Keep up with the gains that a command to the board sets."""
        for letter, code in _GAIN_COMMAND.findall(command):
            index = INPUT_LETTERS.index(letter)
            inputs = slice(index, index + 1) if letter else slice(None)
            self._scales[inputs] = _microvolts_per_count(_GAINS[int(code or -1)])

    def bytes_for(self, samples: int) -> int:
        """How many more undamaged bytes would complete that many samples."""
        return (samples * self._halves - self._even_is_new) * PACKET_BYTES - len(self._unfinished)

    def feed(self, data: bytes) -> tuple[np.ndarray, np.ndarray]:
        """The (samples, inputs) that these bytes complete, and each one's counter."""
        found = _CANDIDATE.findall(self._unfinished + data)
        self._unfinished = found.pop() if found and len(found[-1]) < PACKET_BYTES else b""
        packets = [packet for packet in found if 0xC0 <= packet[-1] <= 0xC6]
        if self._halves == 2:
            packets = self._pair(packets)
        if not packets:
            return np.empty((0, len(self._scales))), np.empty(0)
        joined, size = b"".join(packets), self._halves * PACKET_BYTES
        # Each count is read with the byte after it, and the shift drops that and keeps the sign.
        shape, strides = (len(packets), self._halves, 8), (size, PACKET_BYTES, 3)
        counts = np.ndarray(shape, ">i4", joined, 2, strides) >> 8
        counters = np.ndarray(len(packets), np.uint8, joined, size - PACKET_BYTES + 1, (size,))
        return counts.reshape(len(packets), -1) * self._scales, counters.astype(np.float64)

    def _pair(self, packets: list[bytes]) -> list[bytes]:
        pairs = []
        for packet in packets:
            self._even_is_new = packet[1] % 2 == 0
            if self._even_is_new:
                self._even = packet
            else:
                pairs.append(packet + self._even)
        return pairs
