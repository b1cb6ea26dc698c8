"""Which sample was being taken at a moment on this computer's monotonic clock."""

from collections import deque

from mubridge.sources import Chunk
from mubridge.timing import hops


class SampleClock:
    """Samples arrive late by varying amounts, so the promptest recent arrival is the best guide.

    The part of the delay that never varies cannot be seen. `speed` is an emulator's.
    """

    def __init__(self, rate_hz: float, speed: float = 1.0) -> None:
        self._rate_hz, self._speed = rate_hz, speed
        self._samples = 0
        # Only a second of them, since lost samples shift the two clocks for good.
        self._leads: deque[float] = deque(maxlen=hops(1))

    @property
    def now_s(self) -> float:
        """The end of the newest sample."""
        return self._samples / self._rate_hz

    def arrive(self, chunk: Chunk, at: float) -> None:
        if chunk.stale:
            self._leads.clear()
        self._samples += len(chunk.samples)
        self._leads.append((self._samples - 1) / self._rate_hz - at * self._speed)

    def signal_time(self, at: float) -> float:
        return max(0.0, at * self._speed + max(self._leads))
