"""The chair as `run` drives it: the check, and only then the motors."""

import math
import random

from mubridge.bundle import Bundle
from mubridge.driving.announcements import ALARM, Announcement
from mubridge.driving.check import LONGEST_RIDE_SECONDS, Check
from mubridge.driving.driver import Driver
from mubridge.driving.moves import STAND, Command
from mubridge.driving.schemes import Menus, schemes_for, trained_delay_s
from mubridge.pipeline import Decision
from mubridge.status import Status
from mubridge.timing import hops

SUPERVISED = "This is for supervised use in a clear space, and never near stairs, kerbs or traffic."


class Ride:
    """Only a virtual chair may go without the check."""

    def __init__(self, bundle: Bundle, scheme: str | None = None, virtual: bool = False) -> None:
        self._classes, self.scheme = bundle.classes, scheme or schemes_for(bundle.classes)[0]
        self._trained_delay_s = trained_delay_s(bundle)
        self._menus = Menus(self._classes, self.scheme, self._trained_delay_s)
        self.check = Check(self._classes, self._menus, random.Random())
        self.driver = Driver(self._classes, self._menus) if virtual else None
        self._hops_left = math.inf
        self.time_s = 0.0

    def step(self, decision: Decision | None, status: Status, was_sent: bool) -> Command:
        self.time_s = decision.time_s if decision else self.time_s
        self._hops_left -= 1
        if self.driver and self._hops_left < 0 and not self.driver.move:
            self.check, self.driver = Check(self._classes, self._menus, random.Random()), None
        if self.driver:
            return self.driver.step(decision, status, was_sent)
        self.check.step(decision)
        if (result := self.check.result).passed:
            menus = Menus(self._classes, self.scheme, result.delay_s or self._trained_delay_s)
            self.driver = Driver(self._classes, menus, opening="Check passed. Parked")
            self._hops_left = hops(LONGEST_RIDE_SECONDS)
        return STAND

    @property
    def calling(self) -> bool:
        return bool(self.driver and self.driver.calling)

    @property
    def announcement(self) -> Announcement:
        if self.driver:
            return self.driver.announcement
        if (result := self.check.result).reason:
            words = "Check not passed: the motors stay off"
            return Announcement(words, f"{words}. {result.reason}", result.reason, "stop", ALARM)
        return self.check.announcement
