"""The observations of one kind of trial: people's means, or one person's trials."""

from dataclasses import dataclass, field

import numpy as np

from mubridge_host.analysis import statistics
from mubridge_host.analysis.statistics import TTest

PEOPLE, TRIALS = "people", "trials"


@dataclass
class Sample:
    means: dict[str, np.ndarray] = field(default_factory=dict)  #: by person
    trials: dict[str, int] = field(default_factory=dict)
    _only: np.ndarray | None = None

    def add(self, person: str, trials: np.ndarray) -> None:
        self._only = None if self.means else trials
        self.means[person], self.trials[person] = trials.mean(axis=0), len(trials)

    @property
    def across(self) -> str:
        return PEOPLE if self._only is None else TRIALS

    @property
    def observations(self) -> np.ndarray:
        return np.array([*self.means.values()]) if self._only is None else self._only

    @property
    def size(self) -> str:
        return f"{len(self.observations)} {self.across}"


@dataclass(frozen=True, eq=False)
class Contrast:
    first: np.ndarray
    second: np.ndarray
    is_paired: bool
    across: str

    @property
    def test(self) -> TTest:
        if self.is_paired:
            return statistics.against_zero(self.first - self.second)
        return statistics.welch(self.first, self.second)


def contrast(first: Sample, second: Sample) -> Contrast | None:
    """Paired over the people in both, or else unpaired. None where no test would be valid."""
    both = [person for person in first.means if person in second.means]
    if len(both) > 1:
        one, other = (np.array([each.means[name] for name in both]) for each in (first, second))
        return Contrast(one, other, True, PEOPLE)
    # One person's trials say nothing about how two people differ.
    if first.across == second.across == (TRIALS if both else PEOPLE):
        return Contrast(first.observations, second.observations, False, first.across)
    return None
