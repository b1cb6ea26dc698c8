"""Who is in a study: their recordings, groups and conditions."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from mne.io import BaseRaw

from mubridge_host.recording import RecordingLike

Recordings: TypeAlias = RecordingLike | Sequence[RecordingLike]
#: A folder of people, one person's recordings, or each person's by name.
Sources: TypeAlias = Recordings | Mapping[str, Recordings]

SIMULATION_KEY = "MubridgeSimulation"
EVERYONE = "all"


@dataclass(frozen=True)
class Run:
    source: Path | BaseRaw
    day: str
    condition: str = ""
    classes: tuple[tuple[str, str], ...] = ()  #: (label as in the file, class)


@dataclass(frozen=True)
class Person:
    name: str
    runs: tuple[Run, ...]
    group: str = EVERYONE
    affected: str = ""


@dataclass(frozen=True)
class Cohort:
    people: tuple[Person, ...]
    channels: tuple[str, ...]  #: those that every recording has
    rates_hz: tuple[float, ...]
    simulation: str  #: what was planted, or empty for real people
    notes: tuple[str, ...]

    @property
    def is_simulated(self) -> bool:
        return bool(self.simulation)

    @property
    def runs(self) -> list[Run]:
        return [run for person in self.people for run in person.runs]


@dataclass(frozen=True)
class Wanted:
    """Which trials an analysis reads if the user does not say."""

    label: re.Pattern[str]  #: matches a cue that names its own class
    physionet_conditions: tuple[str, ...]
    example: str  #: of --events
    accepts: Callable[[str], object] = bool  #: whether it can use a class that the user names


def some(names: Collection[str], most: int = 8) -> str:
    return ", ".join(list(names)[:most]) + f" and {len(names) - most} more" * (len(names) > most)
