"""What every reader gives, whatever the format."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from mubridge.guard.packets import CounterRule
from mubridge_host.events import Event
from mubridge_host.readers.timeline import Timeline

EEG, EOG, ECG, OTHER = "eeg", "eog", "ecg", "other"
_KINDS = {EOG: "[hv]?eog", ECG: "[hv]?e[ck]g", OTHER: "[hv]?emg"}


class Signal(Protocol):
    def read(self, columns: np.ndarray, start: int, stop: int) -> np.ndarray:
        """(samples, columns) of the stored numbers."""
        ...

    def counters(self, start: int, stop: int) -> np.ndarray: ...


@dataclass(frozen=True)
class Channel:
    name: str
    kind: str = EEG
    microvolts: float | None = None  #: in one stored number, or None if nothing says
    is_bad: bool = False
    #: The stored number for one of the file's units, if MNE had to assume which unit that is.
    assumed: float | None = None


@dataclass(frozen=True, eq=False)
class Contents:
    channels: tuple[Channel, ...]
    rate_hz: float
    samples: int
    signal: Signal
    events: tuple[Event, ...] = ()
    rail_uv: float = math.inf
    counter: CounterRule | None = None
    timeline: Timeline | None = None
    lost: int = 0  #: of `samples`, those that the file lacks
    notes: tuple[str, ...] = ()  #: what was wrong with it, short of being unreadable
    hashed: Path | None = None  #: the file that identifies it, if its samples do not
    start_s: float = 0.0  #: where in that file it starts
    is_ours: bool = False


def kind_by_name(name: str, declared: str = EEG) -> str:
    """Many files call every channel EEG."""
    named = (kind for kind, pattern in _KINDS.items() if re.match(pattern, name, re.IGNORECASE))
    kind = declared if declared in (EEG, EOG, ECG) else OTHER
    return kind if kind in (EOG, ECG) else next(named, kind)


def numbered(count: int) -> Sequence[str]:
    """Names for inputs that have none. They count from 1, as the pins of a board do."""
    return [f"Channel {number}" for number in range(1, count + 1)]
