"""What T1 and T2 mean in each run of PhysioNet's EEG Motor Movement/Imagery Dataset."""

import re
from dataclasses import dataclass
from pathlib import Path

EXECUTED, IMAGINED = "executed", "imagined"
PEOPLE = 109
_FIRST_TASK_RUN, _LAST_RUN = 3, 14


@dataclass(frozen=True)
class Task:
    condition: str
    is_one_handed: bool

    @property
    def events(self) -> dict[str, str]:
        names = ("left", "right") if self.is_one_handed else ("fists", "feet")
        return dict(zip(("T1", "T2"), names, strict=True))


def run_number(source: object) -> int | None:
    name = source.name if isinstance(source, Path) else ""
    found = re.fullmatch(r"S\d{3}R(\d\d)\.edf", name, re.IGNORECASE)
    return int(found[1]) if found else None


def task_of(source: object) -> Task | None:
    """None for a rest run, or for any other data."""
    number = run_number(source) or 0
    if not _FIRST_TASK_RUN <= number <= _LAST_RUN:
        return None
    place = (number - _FIRST_TASK_RUN) % 4
    return Task((EXECUTED, IMAGINED)[place % 2], place < 2)
