"""Free driving, which goes on until somebody ends it."""

from collections.abc import Sequence
from typing import Any

from mubridge.driving.check import LONGEST_RIDE_SECONDS
from mubridge.driving.driver import Driver
from mubridge.driving.menus import Menus
from mubridge.driving.moves import MOVES
from mubridge_host.station.endings import RIDE_TOO_LONG
from mubridge_host.station.live.chair.steered import Steered
from mubridge_host.station.live.stage import Stage, Steps
from mubridge_host.station.messages import ANSWER
from mubridge_host.station.store.records import Ride
from mubridge_host.station.wording import counted


class Driving(Steered):
    def __init__(self, stage: Stage, classes: Sequence[str], menus: Menus, ride: Ride) -> None:
        super().__init__(stage, ride)
        self._driver = Driver(classes, menus, self._note)
        self._unlocked_s: float | None = None

    def trial(self) -> Steps:
        try:
            yield from self._steer(self._driver, self._follow)
        finally:
            if not self.ending():
                self._driver.interrupt()

    def ending(self) -> str:
        is_over = self._stage.clock.now_s > LONGEST_RIDE_SECONDS and not self._driver.move
        return RIDE_TOO_LONG if is_over else ""

    def _follow(self) -> None:
        if self._stage.was_ordered(ANSWER):
            self._driver.answer_call()
        if self._unlocked_s is None and not self._driver.parked:
            self._unlocked_s = self._stage.journal.seconds

    def _note(self, event: str) -> None:
        super()._note(event)
        self._events["collisions"] += event == "parked bumper"

    def scored(self) -> Ride:
        events, seconds = self._events, self._stage.journal.seconds
        return self._ride._replace(
            unwanted=events["unwanted"],
            watched_s=self._driver.watched_s,
            driving_s=0.0 if self._unlocked_s is None else seconds - self._unlocked_s,
            moves=sum(events[move] for move in MOVES),
            stops=events["stopped"],
            collisions=events["collisions"],
        )

    def report(self) -> dict[str, Any]:
        ride, driver = self.scored(), self._driver
        minutes, seconds = divmod(round(ride.driving_s), 60)
        counts = [f"{minutes}:{seconds:02}", counted(ride.moves, "move")]
        return {
            "counts": counts + [counted(ride.collisions, "collision")] * bool(ride.collisions),
            "calling": driver.calling and not self._stage.is_paused,
            "motion": driver.move,
        }
