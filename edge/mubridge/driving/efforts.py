"""What the decoder's decisions say of the rider, hop by hop."""

import math
from collections import deque
from collections.abc import Sequence

from mubridge.driving import announcements
from mubridge.driving.announcements import RELAX, Announcement, Cause
from mubridge.guard.faults import Fault
from mubridge.pipeline import Decision
from mubridge.timing import HOP_SECONDS, hops

_RECENT_HOPS = hops(0.4)
# The policy fires on a rise from rest, so it must have seen some.
_RESTED_HOPS = hops(1)
# A lost sample spoils one hop. That stops a move, but need not start a menu again.
_TOLERATED_HOPS = hops(0.4)
_RIVAL_SHARE = 0.25


class Efforts:
    """Its clock counts hops, so no change of the computer's can reach it."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = tuple(classes)
        self._recent: deque[list[float]] = deque(maxlen=_RECENT_HOPS)
        self._hops = self._troubled_hops = self._resting_hops = 0
        #: Why this hop has no evidence; None if it is fresh and clean.
        self.trouble: Cause | None = announcements.STARTING
        self.command: str | None = None

    def hear(self, decision: Decision | None) -> None:
        """None is a silence."""
        self._hops += 1
        self.trouble = self._trouble_with(decision)
        if self.trouble or not (decision and decision.probabilities):
            self.command, self._resting_hops = None, 0
            self._troubled_hops += 1
            self._recent.clear()
            return
        self.command, self._troubled_hops = decision.command, 0
        self._recent.append(decision.probabilities)
        self._resting_hops = self._resting_hops + 1 if decision.probabilities[0] > 0.5 else 0

    def _trouble_with(self, decision: Decision | None) -> Cause | None:
        if decision is None:
            return announcements.of_fault(Fault.STALE)
        if decision.fault:
            return announcements.of_fault(decision.fault, decision.channel)
        if decision.probabilities is None:  # the window is filling again
            return self.trouble or announcements.STARTING
        if decision.burst or math.isnan(sum(decision.probabilities)):
            return announcements.BURST
        return None

    @property
    def now_s(self) -> float:
        return self._hops * HOP_SECONDS

    @property
    def is_rested(self) -> bool:
        return self._resting_hops >= _RESTED_HOPS

    @property
    def is_unreadable(self) -> bool:
        return self._troubled_hops > _TOLERATED_HOPS

    def _shares(self, name: str) -> tuple[float, float]:
        """That class's recent mean probability, and that of the likeliest other movement."""
        means = [sum(column) / len(self._recent) for column in zip(*self._recent, strict=True)]
        own = means.pop(self._classes.index(name))
        return own, max(means[1:], default=0.0)

    def has_rival(self, name: str) -> bool:
        """Whether another movement comes near it."""
        own, rival = self._shares(name)
        return rival > _RIVAL_SHARE * own

    def contradicts(self, name: str) -> bool:
        """Whether another movement has become likelier than not."""
        return self._shares(name)[1] > 0.5

    def waiting(self) -> Announcement:
        """For the time until the rider is rested. Talk is muscle, so that is shown but not said."""
        if not (self.trouble and self.is_unreadable):
            return RELAX
        shown = self.trouble.announced("Waiting")
        if self.trouble is announcements.STARTING:
            return Announcement("Getting ready", symbol="cross")
        is_passing = self.trouble in (announcements.CLENCH, announcements.BURST)
        return shown._replace(speech="") if is_passing else shown
