"""USB serial or a UART as a transport. MicroPython only."""

import select
import sys
import time

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any

# There a poll sleeps in ticks of 10 ms, however short its timeout, and only sleep_ms is exact.
_COARSE_POLL = sys.platform == "esp32"


def _ready(poller: "Any", wait_ms: int) -> bool:
    for _ in poller.ipoll(wait_ms):  # unlike poll, it does not allocate
        return True
    return False


class SerialStream:
    """Moves single bytes: a stream that is ready for one may block on two."""

    def __init__(self, source: "Any", sink: "Any", coarse_poll: bool = _COARSE_POLL) -> None:
        self._coarse_poll = coarse_poll
        self._source, self._sink = source, sink
        self._readable, self._writable = select.poll(), select.poll()
        self._readable.register(source, select.POLLIN)
        self._writable.register(sink, select.POLLOUT)
        self._byte = bytearray(1)

    def read_into(self, buffer: bytearray, wait_ms: int) -> int:
        while self._coarse_poll and wait_ms and not _ready(self._readable, 0):
            time.sleep_ms(1)
            wait_ms -= 1
        count = 0
        while count < len(buffer) and _ready(self._readable, 0 if count else wait_ms):
            if not self._source.readinto(self._byte):
                break
            buffer[count] = self._byte[0]
            count += 1
        return count

    def write(self, frame: bytearray) -> None:
        for byte in frame:
            if not _ready(self._writable, 0):
                return
            self._byte[0] = byte
            self._sink.write(self._byte)

    def vouch(self) -> None:
        """A cable has no stranger to send away."""
