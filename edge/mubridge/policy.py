"""From probabilities to rare, deliberate commands. The policy has no clock and sees no cues."""

from collections import deque
from dataclasses import dataclass
from operator import add, sub

from mubridge.timing import hops

LONGEST_MEMORY_HOPS = hops(3)
RELEASE_HOPS = hops(0.6)


@dataclass(frozen=True)
class PolicySettings:
    threshold: float = 0.9
    evidence_hops: int = hops(1)
    refractory_hops: int = hops(3)

    def __post_init__(self) -> None:
        if not 0.5 < self.threshold <= 1:
            raise ValueError("the policy's threshold must be above 0.5 and at most 1")
        for count in (self.evidence_hops, self.refractory_hops):
            if not isinstance(count, int) or not 1 <= count <= LONGEST_MEMORY_HOPS:
                raise ValueError(f"the policy's spans must be 1 to {LONGEST_MEMORY_HOPS} hops")


class Policy:
    """Fires a class whose mean probability over an unbroken run of hops reaches the threshold.

    One effort gives one command, however long it is held: the evidence must fall below the
    threshold for a moment before the next. Class 0 is rest and never fires.
    """

    def __init__(self, settings: PolicySettings) -> None:
        self._settings = settings
        self._needed = settings.threshold * settings.evidence_hops
        self._recent: deque[list[float]] = deque()
        self._totals: list[float] = []
        self._resting_hops = self._release_hops = self._held = 0

    def update(self, probabilities: list[float] | None) -> int | None:
        """Take one hop, None if it has no valid window. Returns the class that fires, if any."""
        if self._resting_hops:
            self._resting_hops -= 1
        recent = self._recent
        if probabilities is None:
            recent.clear()
            return None
        totals = map(add, self._totals, probabilities) if recent else probabilities
        recent.append(probabilities)
        if len(recent) > self._settings.evidence_hops:
            totals = map(sub, totals, recent.popleft())
        totals = self._totals = list(totals)
        if len(recent) < self._settings.evidence_hops:
            return None
        # Only evidence can show that an effort has ended: a fault in the middle of one cannot.
        if self._release_hops:
            self._release_hops -= 1
        best = max(totals[1:])
        if best < self._needed:
            return None
        leader = totals.index(best)
        still_held = self._release_hops and leader == self._held
        self._held, self._release_hops = leader, RELEASE_HOPS
        if still_held or self._resting_hops:
            return None
        self._resting_hops = self._settings.refractory_hops
        return leader
