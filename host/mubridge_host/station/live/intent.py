"""Whether the person is trying to move, from EEG that their hand's last movement has left."""

import math
from dataclasses import dataclass

from mubridge.bundle import Bundle
from mubridge.pipeline import Decision, Pipeline
from mubridge.policy import Evidence
from mubridge.sources import Chunk, StreamInfo
from mubridge.timing import HOP_SECONDS

#: Being moved lowers the same rhythms as trying does, and they rebound for about this long.
AFTERMATH_SECONDS = 2.0


@dataclass
class Watch:
    """One chance to be detected. A cue and a catch trial get the same."""

    start_s: float
    end_s: float
    threshold: float
    detected_s: float | None = None
    readable_s: float = 0.0

    @property
    def detected(self) -> bool | None:
        """None where the signal gave no fair chance."""
        if self.detected_s is not None:
            return True
        return False if self.readable_s >= (self.end_s - self.start_s) / 2 else None


class Intent:
    """With `through_motion`, a moving hand's EEG is scored too, and must then trigger nothing."""

    def __init__(self, bundle: Bundle, info: StreamInfo, side: str, through_motion: bool) -> None:
        self._decode, self._weigh = Pipeline(bundle, info).push, Evidence(bundle.policy).update
        self._target, self._through_motion = bundle.classes.index(side), through_motion
        self._settle_s = AFTERMATH_SECONDS + bundle.window_hops * HOP_SECONDS
        policy = bundle.policy
        assert policy.threshold
        self.trained_threshold = policy.threshold
        self._release = (policy.release or policy.threshold) * policy.evidence_hops
        self.watch: Watch | None = None
        #: The evidence for the hand. None without clean EEG from a hand that has settled.
        self.strength: float | None = None
        self.settled = False
        #: Rest has been seen since the hand moved. A response that lingers is no new effort.
        self.relaxed = False

    def push(self, chunk: Chunk, moved_s: float) -> list[Decision]:
        """`moved_s` is when the hand may last have been moving."""
        decisions = self._decode(chunk)
        for decision in decisions:
            self.settled = decision.time_s >= moved_s + self._settle_s
            readable = self.settled or self._through_motion
            self.relaxed = self.relaxed and readable
            self.strength = None
            if reading := self._weigh(decision.evidence if readable else None):
                leader, strength, totals = reading
                self.relaxed = self.relaxed or totals[self._target] < self._release
                self.strength = strength if self.relaxed and leader == self._target else 0.0
                self._observe(decision.time_s, self.strength)
        if chunk.stale:
            self.strength = None
        return decisions

    def _observe(self, time_s: float, strength: float) -> None:
        watch = self.watch
        if watch and watch.start_s < time_s <= watch.end_s and watch.detected_s is None:
            watch.readable_s += HOP_SECONDS
            if strength >= watch.threshold:
                watch.detected_s = time_s

    def feedback(self) -> int | None:
        """Percent of the way from plain rest to the threshold; None outside a watch."""
        if not self.watch:
            return None
        if self.watch.detected_s is not None:
            return 100
        floor, goal = log_odds(0.05), log_odds(self.watch.threshold)
        return max(0, min(99, round(100 * (log_odds(self.strength or 0) - floor) / (goal - floor))))


def log_odds(share: float) -> float:
    share = min(max(share, 1e-12), 1 - 1e-12)
    return math.log(share / (1 - share))
