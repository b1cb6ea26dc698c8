"""Where samples come from. Every source gives microvolts under channel names."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from mubridge.guard.packets import CounterRule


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


class Source(Protocol):
    @property
    def info(self) -> StreamInfo: ...

    def chunks(self) -> Iterator[Chunk]: ...


class LiveSource(Source, Protocol):
    def __enter__(self) -> object: ...

    def __exit__(self, *_: object) -> None: ...
