"""What is the same for every fold of an evaluation."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from mubridge_host.readers.hints import Hints


@dataclass(frozen=True)
class Settings:
    events: Mapping[str, str]
    channels: Sequence[str] | None
    montage: Sequence[str] | None
    hints: Hints
    trial_seconds: float | None
    band: tuple[float, float]
    unwanted_per_minute: float
    population: str
    seed: int
    epochs: int

    @property
    def reading(self) -> dict[str, Any]:
        """The arguments with which training and replay read a recording."""
        return {"montage": self.montage, "trial_seconds": self.trial_seconds, **asdict(self.hints)}
