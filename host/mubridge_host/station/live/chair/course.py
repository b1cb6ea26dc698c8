"""Driving the virtual chair past a course's checkpoints."""

import math
from collections.abc import Sequence
from typing import Any

from mubridge.driving.menus import Menus
from mubridge.driving.moves import LEFT, RIGHT
from mubridge.emulator.chair import Pose, VirtualChair
from mubridge_host.station.endings import COURSE_DONE
from mubridge_host.station.live.chair.driving import Driving
from mubridge_host.station.live.stage import Stage
from mubridge_host.station.store.records import Ride
from mubridge_host.station.worlds import CHECKPOINT_RADIUS, world

WAIT_SECONDS = 10
_FACING = math.radians(35)  # a little over one turn, which lining up for a doorway may take


class Course(Driving):
    def __init__(
        self,
        stage: Stage,
        classes: Sequence[str],
        menus: Menus,
        ride: Ride,
        name: str,
        chair: VirtualChair,
    ) -> None:
        super().__init__(stage, classes, menus, ride)
        self._name, self._chair, self._checkpoints = name, chair, world(name).checkpoints
        self._passed = self._off_course = 0
        self._under_way: tuple[str, Pose, int] | None = None

    def ending(self) -> str:
        return COURSE_DONE if self._passed == len(self._checkpoints) else ""

    def _follow(self) -> None:
        super()._follow()
        pose, move = self._chair.pose, self._driver.move
        if self._under_way and not move:
            self._off_course += self._led_away(*self._under_way)
        self._under_way = (self._under_way or (move, pose, self._passed)) if move else None
        if math.dist(pose[:2], self._checkpoints[self._passed]) < CHECKPOINT_RADIUS:
            self._passed += 1
            self._note("checkpoint")
            self._driver.ask_to_wait(WAIT_SECONDS)

    def _led_away(self, move: str, before: Pose, passed: int) -> bool:
        """Nothing can tell what a rider meant. But an unwanted move seldom helps."""
        after, (x, y) = self._chair.pose, self._checkpoints[passed]
        if move not in (LEFT, RIGHT):
            return math.dist(after[:2], (x, y)) > math.dist(before[:2], (x, y))
        bearing = math.atan2(x - after.x, y - after.y)
        was, now = (abs(math.remainder(p.heading - bearing, math.tau)) for p in (before, after))
        return now > max(was, _FACING)

    def scored(self) -> Ride:
        return (
            super()
            .scored()
            ._replace(
                passed=bool(self.ending()),
                course=self._name,
                metres=self._chair.metres,
                off_course=self._off_course,
                collisions=self._chair.collisions,
            )
        )

    def report(self) -> dict[str, Any]:
        checkpoint = None if self.ending() else self._passed
        return super().report() | {
            "scene": {"world": self._name, "pose": self._chair.pose, "checkpoint": checkpoint},
            "done": self._passed,
            "goal": len(self._checkpoints),
            "unit": "checkpoints",
        }
