"""Which files each fold learns from, and which it is tested on."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import attrgetter
from typing import TYPE_CHECKING

from mubridge import electrodes
from mubridge.errors import MubridgeError

if TYPE_CHECKING:
    from mubridge_host.evaluation.survey import Entry

_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?\D\d\d?\D|\d{4})20\d\d(?!\d)")


@dataclass(frozen=True)
class Fold:
    tested: Sequence["Entry"]
    training: Sequence["Entry"] = ()  #: if empty, the one tested file is split in time
    channels: Sequence[str] | None = None  #: by default, chosen from the training files
    strangers: bool = False  #: whether the training files are other people's
    error: str = ""  #: why it cannot be run


def grouped(entries: Sequence["Entry"], *names: str) -> list[list["Entry"]]:
    return [list(group) for _, group in groupby(entries, attrgetter(*names))]


def within_person(entries: Sequence["Entry"]) -> Iterator[Fold]:
    for day in grouped(entries, "person", "day"):
        for tested in day:
            yield Fold([tested], [entry for entry in day if entry is not tested])


def across_day(entries: Sequence["Entry"]) -> Iterator[Fold]:
    for own in grouped(entries, "person"):
        days = grouped(own, "day")
        names = [day[0].day for day in days]
        if len(days) < 2:
            error = (
                f"across-day needs two days, and {own[0].person} has usable recordings from one. "
                "Arrange them as PERSON/DAY/FILE, or with BIDS's ses- names."
            )
            yield Fold(own, error=error)
        elif not _in_known_order(names):
            error = (
                f"The names of {own[0].person}'s days ({', '.join(names)}) do not say which came "
                "first. Number them, as in day1 or 2-after, or write dates as 2025-01-31."
            )
            yield Fold(own, error=error)
        else:
            for index in range(1, len(days)):
                yield Fold(days[index], [entry for day in days[:index] for entry in day])


def _in_known_order(days: Sequence[str]) -> bool:
    """Sorting is right for day1 and day2, but not for pre and post, nor for 31-01-2025."""
    if any(map(_YEAR_LAST.search, days)):
        return False
    # Up to the number in which two days first differ, their names must be the same.
    pieces = [re.split(r"(\d+)", day.casefold()) for day in days]
    for earlier, later in pairwise(pieces):
        pairs = [(a.lstrip("0"), b.lstrip("0")) for a, b in zip(earlier, later, strict=False)]
        if not next((index % 2 for index, (a, b) in enumerate(pairs) if a != b), False):
            return False
    return True


def across_people(entries: Sequence["Entry"]) -> Iterator[Fold]:
    # One odd cap must not decide everybody's channels, nor stop everybody's training.
    channels = Counter(entry.chosen for entry in entries).most_common(1)[0][0]
    usable = []
    for entry in entries:
        try:
            electrodes.pick(channels, entry.present, entry.name)
            usable.append(entry)
        except MubridgeError as error:
            yield Fold([entry], error=str(error))
    for own in grouped(usable, "person"):
        if others := [entry for entry in usable if entry.person != own[0].person]:
            yield Fold(own, others, channels, strangers=True)
        else:
            error = (
                f"across-people needs two people, and only {own[0].person} has usable "
                "recordings. Give a folder with a subfolder a person."
            )
            yield Fold(own, error=error)


PROTOCOLS: dict[str, Callable[[Sequence["Entry"]], Iterator[Fold]]] = {
    "within-person": within_person,
    "across-day": across_day,
    "across-people": across_people,
}
