"""The chair as `run` drives it: the check, and only then the motors."""

import math
import random

from mubridge.bundle import Bundle
from mubridge.driving.announcements import ALARM, Announcement
from mubridge.driving.check import EFFORTS, LONGEST_RIDE_SECONDS, QUIET_MINUTES, Check, Result
from mubridge.driving.driver import Driver
from mubridge.driving.menus import Menus, trained_delay_s
from mubridge.driving.moves import STAND, Command
from mubridge.driving.schemes import schemes_for
from mubridge.driving.tries import USED_UP, Tries, went_badly
from mubridge.pipeline import Decision
from mubridge.status import Status
from mubridge.timing import hops

SUPERVISED = "This is for supervised use in a clear space, and never near stairs, kerbs or traffic."


def _refusal(reason: str) -> Announcement:
    words = "Check not passed: the motors stay off"
    return Announcement(words, f"{words}. {reason}", reason, "stop", ALARM)


class Ride:
    """Only a virtual chair may go without the check."""

    def __init__(self, bundle: Bundle, scheme: str | None = None, virtual: bool = False) -> None:
        self._classes, self.scheme = bundle.classes, scheme or schemes_for(bundle.classes)[0]
        self._trained_delay_s = trained_delay_s(bundle)
        self._menus = Menus(self._classes, self.scheme, self._trained_delay_s)
        self.check: Check | None = None  #: None too once the day's tries are used up
        self.driver: Driver | None = None
        if virtual:
            self.driver = Driver(self._classes, self._menus)
        else:
            self._tries = Tries(bundle, self.scheme)
            self._begin_check()
        self._hops_left = math.inf
        self.time_s = 0.0

    def _begin_check(self) -> None:
        self.check = self.driver = None
        if not self._tries.are_used_up:
            self.check = Check(self._classes, self._menus, random.Random())

    def step(self, decision: Decision | None, status: Status, was_sent: bool) -> Command:
        self.time_s = decision.time_s if decision else self.time_s
        self._hops_left -= 1
        if self.driver and self._hops_left < 0 and not self.driver.move:
            self._begin_check()
        if self.driver:
            return self.driver.step(decision, status, was_sent)
        if self.check:
            self.check.step(decision)
            self._follow(self.check.result)
        return STAND

    def _follow(self, result: Result) -> None:
        if result.passed:
            self._tries.refund()
            menus = Menus(self._classes, self.scheme, result.delay_s or self._trained_delay_s)
            self.driver = Driver(self._classes, menus, opening="Check passed. Parked")
            self._hops_left = hops(LONGEST_RIDE_SECONDS)
        elif went_badly(result.efforts, result.hits, result.unwanted):
            self._tries.spend()

    @property
    def calling(self) -> bool:
        return bool(self.driver and self.driver.calling)

    @property
    def announcement(self) -> Announcement:
        if self.driver:
            return self.driver.announcement
        if not self.check:
            return _refusal(USED_UP)
        shown, result = self.check.announcement, self.check.result
        if result.reason:
            return _refusal(result.reason)
        minutes = hops(result.watched_s) // hops(60)
        done = f"{result.efforts} of {EFFORTS} efforts, {minutes} of {QUIET_MINUTES} quiet minutes"
        return shown._replace(detail=f"{shown.detail} ({done})".lstrip())
