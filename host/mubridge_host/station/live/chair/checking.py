"""The day's self-paced check. Nothing is connected that could move."""

import random
from collections.abc import Sequence
from typing import Any

from mubridge.driving.check import EFFORTS, QUIET_MINUTES, Check
from mubridge.driving.menus import Menus
from mubridge_host.station.live.chair.steered import Steered
from mubridge_host.station.live.stage import Stage, Steps
from mubridge_host.station.store.records import Ride


class Checking(Steered):
    def __init__(
        self, stage: Stage, classes: Sequence[str], menus: Menus, ride: Ride, chance: random.Random
    ) -> None:
        super().__init__(stage, ride)
        self._check = Check(classes, menus, chance, self._note)

    def trial(self) -> Steps:
        """After a pause it goes on where it was, so that a pause forgives nothing."""
        yield from self._steer(self._check)

    def ending(self) -> str:
        return self._check.result.reason

    def scored(self) -> Ride:
        result = self._check.result._asdict()
        del result["reason"]
        return self._ride._replace(**result)

    def report(self) -> dict[str, Any]:
        result = self._check.result
        quiet = f"{result.watched_s / 60:.1f} of {QUIET_MINUTES} quiet minutes"
        return {"done": result.efforts, "goal": EFFORTS, "unit": "efforts", "counts": [quiet]}
