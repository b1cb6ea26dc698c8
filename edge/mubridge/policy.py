"""From probabilities to rare, deliberate commands. The policy has no clock and sees no cues."""

from collections import deque
from dataclasses import dataclass
from operator import add, sub

from mubridge.timing import hops

LONGEST_MEMORY_HOPS = hops(3)
RELEASE_HOPS = hops(0.6)
# Earlier odds of a movement count within these bounds. Without the lower, the end of any burst of
# rhythm would pass for an effort; without the upper, one sure movement could not follow another.
BASELINE_ODDS = (0.5, 1000.0)

#: The leading movement, the strength of the evidence for it, and each class's summed probability.
Reading = tuple[int, float, list[float]]


@dataclass(frozen=True)
class PolicySettings:
    threshold: float | None = 0.9  #: None never fires
    evidence_hops: int = hops(1)
    refractory_hops: int = hops(3)
    baseline_hops: int = 0  #: how far back the odds are compared; 0 compares with even odds
    release: float | None = None  #: an effort ends below this probability; None is the threshold

    def __post_init__(self) -> None:
        if not all(level is None or 0 < level <= 1 for level in (self.threshold, self.release)):
            raise ValueError("the policy's threshold and release must be above 0 and at most 1")
        memory = self.evidence_hops + self.baseline_hops
        for count in (self.evidence_hops, self.refractory_hops, self.baseline_hops + 1, memory):
            if not isinstance(count, int) or not 1 <= count <= LONGEST_MEMORY_HOPS:
                raise ValueError(f"the policy's spans must be 1 to {LONGEST_MEMORY_HOPS} hops")


class Evidence:
    """The leading movement's mean probability, with the odds of moving divided by earlier odds.

    An effort shows as a rise. A level that was already high is more likely drift or drowsiness.
    """

    def __init__(self, settings: PolicySettings) -> None:
        self._span = settings.evidence_hops
        self._recent: deque[list[float]] = deque()
        self._totals: list[float] = []
        self._earlier: deque[float] = deque(maxlen=settings.baseline_hops)

    def update(self, probabilities: list[float] | None) -> Reading | None:
        """None until the span holds an unbroken run of valid hops."""
        recent, earlier = self._recent, self._earlier
        if probabilities is None:
            recent.clear()
            earlier.clear()
            return None
        totals = map(add, self._totals, probabilities) if recent else probabilities
        recent.append(probabilities)
        if len(recent) > self._span:
            totals = map(sub, totals, recent.popleft())
        totals = self._totals = list(totals)
        if len(recent) < self._span:
            return None
        rest, best = totals[0], max(totals[1:])
        moving, (lowest, highest) = self._span - rest, BASELINE_ODDS
        earlier.append(max(moving / rest, lowest) if moving < highest * rest else highest)
        baseline = earlier[0] if earlier else 1.0
        return totals.index(best, 1), best / (moving + rest * baseline), totals


class Trigger:
    """Fires when the evidence reaches the threshold, once for each effort however long it is held.

    Only evidence can show that an effort has ended: a fault in the middle of one cannot.
    """

    def __init__(self, settings: PolicySettings) -> None:
        self._threshold = settings.threshold or float("inf")
        self._release = (settings.release or self._threshold) * settings.evidence_hops
        self._refractory_hops = settings.refractory_hops
        self._resting_hops = self._release_hops = self._held = 0

    def update(self, reading: Reading | None) -> int | None:
        if self._resting_hops:
            self._resting_hops -= 1
        if reading is None:
            return None
        leader, strength, totals = reading
        if self._release_hops:
            self._release_hops -= 1
            if self._release_hops and totals[self._held] >= self._release:
                self._release_hops = RELEASE_HOPS
        if not strength >= self._threshold:  # nor does NaN fire
            return None
        still_held = self._release_hops and leader == self._held
        self._held, self._release_hops = leader, RELEASE_HOPS
        if still_held or self._resting_hops:
            return None
        self._resting_hops = self._refractory_hops
        return leader


class Policy:
    """Class 0 is rest, and never fires."""

    def __init__(self, settings: PolicySettings) -> None:
        self._weigh, self._fire = Evidence(settings).update, Trigger(settings).update

    def update(self, probabilities: list[float] | None) -> int | None:
        """Take one hop, None if it has no valid window. Returns the class that fires, if any."""
        return self._fire(self._weigh(probabilities))
