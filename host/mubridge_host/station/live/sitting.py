"""A job that has its devices: it plays an activity, and ends its records."""

import random
from typing import Protocol

from mubridge.errors import MubridgeError
from mubridge.sources import Source
from mubridge_host.station.live.journal import Journal
from mubridge_host.station.live.stage import Activity, Stage
from mubridge_host.station.messages import Outcome
from mubridge_host.station.wording import for_screen


class Plan(Protocol):
    """All that can refuse to start does so as this is made, before the records have a session."""

    stage: Stage

    def begin(self, chance: random.Random) -> Activity: ...

    def conclude(self, ending: str) -> None:
        """Once the devices and the recording are closed."""


class Sitting:
    def __init__(self, plan: Plan, source: Source) -> None:
        self._plan, self._source = plan, source
        self._journal: Journal = plan.stage.journal

    def play(self, chance: random.Random | None = None) -> None:
        activity = None
        try:
            with self._journal:
                activity = self._plan.begin(chance or random.Random())
                self._ending = self._plan.stage.play(activity, self._source.chunks())
        except MubridgeError as error:
            if not activity:
                raise
            self._ending = for_screen(str(error))

    def conclude(self) -> Outcome:
        self._journal.end(ending=self._ending)
        self._plan.conclude(self._ending)
        return Outcome(self._journal.saved.number)
