"""What the check, a course and a real drive share: one decoder, announced and recorded."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

from mubridge.driving.announcements import ALARM, Announcement
from mubridge.loop import Steering
from mubridge.recorder.brainvision import RESPONSE, Marker
from mubridge_host.station.endings import FINISHED_EARLY
from mubridge_host.station.live.prompts import Prompt
from mubridge_host.station.live.stage import Stage, Steps
from mubridge_host.station.store.records import Ride

_LAST_WORDS_MOMENTS = 200  # about 4 s


class Announcing(Steering, Protocol):
    announcement: Announcement


class Steered(ABC):
    def __init__(self, stage: Stage, ride: Ride) -> None:
        self._stage, self._ride = stage, ride
        #: By the first word of each event.
        self._events: Counter[str] = Counter()
        self._is_saved = True

    def _note(self, event: str) -> None:
        self._events[event.partition(" ")[0]] += 1
        self._is_saved = False
        self._stage.journal.recorder.mark(Marker(RESPONSE, event, self._stage.clock.now_s))

    def _steer(self, steering: Announcing, each_hop: Callable[[], object] = lambda: None) -> Steps:
        stage = self._stage
        assert stage.wheels
        with stage.wheels.steered_by(steering):
            while not self.ending():
                shown = steering.announcement._asdict()
                stage.show(Prompt(look=shown.pop("tone"), **shown))
                yield from stage.hop()
                each_hop()
                if not self._is_saved:
                    self._is_saved = True
                    stage.journal.save_ride(self.scored())

    @abstractmethod
    def trial(self) -> Steps: ...

    @abstractmethod
    def ending(self) -> str: ...

    @abstractmethod
    def scored(self) -> Ride: ...

    @abstractmethod
    def report(self) -> dict[str, Any]: ...

    def open_hands(self) -> Steps:
        yield from ()

    def conclude(self, ending: str) -> None:
        """An ending that nobody chose is announced, as any other stop is."""
        stage = self._stage
        stage.journal.end_rides(self.scored())
        if ending not in (self.ending(), FINISHED_EARLY):
            stage.show(Prompt(ALARM, "Stopped", f"Stopped. {ending}", detail=ending, symbol="stop"))
            for _ in range(_LAST_WORDS_MOMENTS):
                if not stage.linger(self):
                    return
