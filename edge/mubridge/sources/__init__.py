"""Where samples come from. Every source gives microvolts under channel names."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from mubridge.guard.packets import CounterRule

STALE_SECONDS = 0.18
GIVE_UP_SECONDS = 10
CLOCK_TOLERANCE = 0.03
#: For a source that counts its own samples. It is exact in a recording's 32-bit floats.
RUNNING_COUNTER = CounterRule(2**20)


@dataclass(frozen=True)
class StreamInfo:
    channels: tuple[str, ...]
    rate_hz: float
    name: str = "The source"
    rail_uv: float = math.inf
    counter: CounterRule | None = None


class Chunk(NamedTuple):
    """Any number of consecutive samples, even none."""

    samples: np.ndarray  #: (samples, channels), in microvolts
    counters: np.ndarray | None = None  #: each sample's packet counter, if the source has one
    stale: bool = False  #: the source was silent, or these samples waited too long


class Freshness:
    """Judges a live source's reads by when they return, on `time.monotonic()`'s clock."""

    def __init__(self, rate_hz: float, now: float) -> None:
        self._sample_seconds = (1 + CLOCK_TOLERANCE) / rate_hz
        self._suspect_until = self._behind = 0.0
        #: When samples last came.
        self.read_at = now

    def is_stale(self, count: int, now: float, known_late: bool) -> bool:
        """Call once for each read, with its number of samples."""
        lag = self._behind + now - self.read_at
        if known_late or lag > STALE_SECONDS:
            # Whatever was held up, here or on the way, arrives in a rush and is old too.
            self._suspect_until = now + STALE_SECONDS
        stale = now < self._suspect_until
        # A stream that arrives slower than it is sampled grows old without any silence.
        self._behind = 0.0 if stale else max(0.0, lag - count * self._sample_seconds)
        if count:
            self.read_at = now
        return stale


class Source(Protocol):
    @property
    def info(self) -> StreamInfo: ...

    def chunks(self) -> Iterator[Chunk]: ...


class LiveSource(Source, Protocol):
    def __enter__(self) -> object: ...

    def __exit__(self, *_: object) -> None: ...
