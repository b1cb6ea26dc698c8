"""One line of the speed table, and the way that its two sides take turns."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from statistics import median
from typing import Any

HEADER = ("", "Input", "Ours", "Fastest peer", "Ratio", "Floor", "Goal", "")


@dataclass(frozen=True)
class Row:
    name: str
    input: str
    unit: str
    ours: float
    peer_name: str | None = None
    peer: float | None = None
    floor: float | None = None
    goal: float | None = None
    #: Whether the floor and goal are the most that ours may be, or else the least ratio.
    absolute: bool = False

    @property
    def ratio(self) -> float | None:
        return self.peer and self.peer / self.ours

    def reaches(self, target: float | None) -> bool | None:
        if target is None:
            return None
        return self.ours <= target if self.absolute else (self.ratio or 0) >= target

    def to_json(self) -> dict[str, Any]:
        reached = {"floor_met": self.reaches(self.floor), "goal_met": self.reaches(self.goal)}
        return {**asdict(self), "ratio": self.ratio, **reached}

    def cells(self) -> list[str]:
        def amount(value: float) -> str:
            return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"

        targets = [
            "" if target is None else amount(target) if self.absolute else f"{target:g}"
            for target in (self.floor, self.goal)
        ]
        verdict = "below the goal" if self.reaches(self.goal) is False else ""
        return [
            self.name,
            self.input,
            amount(self.ours),
            f"{amount(self.peer)} ({self.peer_name})" if self.peer else "",
            f"{self.ratio:.1f}" if self.ratio else "",
            *targets,
            "BELOW THE FLOOR" if self.reaches(self.floor) is False else verdict,
        ]


def interleave(measures: Mapping[str, Callable[[], list[float]]], rounds: int) -> dict[str, float]:
    """Each measure's median in a round, and then over the rounds."""
    results = [
        {name: median(measure()) for name, measure in measures.items()} for _ in range(rounds)
    ]
    return {name: median(result[name] for result in results) for name in measures}
