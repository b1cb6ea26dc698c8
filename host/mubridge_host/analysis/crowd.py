"""Works through a cohort a person at a time, so that memory does not grow with it."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from mubridge.errors import MubridgeError
from mubridge_host.analysis.people import Person
from mubridge_host.analysis.preparing import UnusablePerson
from mubridge_host.progress import progress_bar

Found = TypeVar("Found")
Item = TypeVar("Item")


def _attempt(work: Callable[[Any], Any], item: Any) -> Any:
    # More threads only stall each other on matrices this small, and change the last digits.
    with threadpool_limits(1):
        try:
            return work(item)
        except UnusablePerson as error:
            return error


@dataclass(frozen=True)
class Crowd:
    jobs: int = 1
    progress: bool = False

    def __post_init__(self) -> None:
        if not self.jobs:
            raise MubridgeError("--jobs cannot be 0. Give 1 or more, or -1 to use every core.")

    def map(
        self, work: Callable[[Item], Found], items: Sequence[Item], text: str
    ) -> Iterator[Found]:
        """In order."""
        parallel = Parallel(self.jobs, return_as="generator", batch_size=1)  # pyright: ignore[reportArgumentType]
        with progress_bar(len(items), text, self.progress) as bar:
            try:
                for found in parallel(delayed(_attempt)(work, item) for item in items):
                    bar.update()
                    yield found  # pyright: ignore[reportReturnType]
            except BrokenExecutor as error:
                raise MubridgeError(
                    "A worker died, perhaps for want of memory. Fewer --jobs need less."
                ) from error

    def each(
        self, work: Callable[[Person], Found], people: Sequence[Person], text: str, notes: list[str]
    ) -> Iterator[tuple[Person, Found]]:
        """Somebody whose EEG cannot be used is left out, with a note."""
        failures = []
        for person, found in zip(people, self.map(work, people, text), strict=True):
            if isinstance(found, UnusablePerson):
                failures.append(f"{text}: {person.name} is left out. {found}")
            else:
                yield person, found
        if len(failures) == len(people):
            raise MubridgeError(
                failures[0].partition(": ")[2].replace("is left out", "cannot be used")
            )
        for failure in failures:
            logging.getLogger("mubridge").warning("%s", failure)
        notes += failures
