"""Faults that show in a board's packet counter."""

from dataclasses import dataclass

from mubridge.guard.faults import Fault
from mubridge.timing import HOP_SECONDS

# A window survives losing this much signal, at most about once a second.
TOLERATED_LOSS_SECONDS = 0.012


@dataclass(frozen=True)
class CounterRule:
    """The counter rises by `step` every `every` samples, modulo `modulus`."""

    modulus: int
    step: int = 1
    every: int = 1

    def lost(self, counters: list[float]) -> float:
        """The samples that are missing among these."""
        pairs = zip(counters, counters[self.every :], strict=False)
        skipped = [(later - earlier - self.step) % self.modulus for earlier, later in pairs]
        return sum(skipped) / self.step


class CounterCheck:
    def __init__(self, rule: CounterRule, source_hz: float) -> None:
        self._rule = rule
        self._tolerated = TOLERATED_LOSS_SECONDS * source_hz
        self._recent_loss = 0.0
        self._tail: list[float] = []

    def __call__(self, counters: list[float]) -> Fault | None:
        rule = self._rule
        counters = self._tail + counters
        self._tail = counters[-rule.every :]
        lost = rule.lost(counters)
        self._recent_loss = max(0.0, self._recent_loss - self._tolerated * HOP_SECONDS) + lost
        if not lost:
            return None
        if self._recent_loss <= self._tolerated:
            return Fault.DROP
        self._recent_loss = self._tolerated
        return Fault.GAP
