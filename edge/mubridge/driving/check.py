"""The self-paced check that a rider must pass before any real motor moves."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from statistics import median
from typing import NamedTuple

from mubridge.driving import announcements
from mubridge.driving.announcements import GO, RELAX, Announcement
from mubridge.driving.driver import AFTERMATH_SECONDS, LONGEST_SETTLING_SECONDS, Steps
from mubridge.driving.efforts import Efforts
from mubridge.driving.menus import SELF_PACED_SECONDS, Menus
from mubridge.driving.moves import MOVES, STAND, Command
from mubridge.driving.schemes import SCAN
from mubridge.pipeline import Decision
from mubridge.timing import HOP_SECONDS, REACTION_SECONDS, hops

BUDGET_PER_MINUTE = 0.25  #: of unwanted commands; therapy's is 1
EFFORTS, FEWEST_HITS = 12, 9
QUIET_SECONDS = 60
CUED_SECONDS = 5
#: A ride may last no longer than this on one check, whatever any clock says of the day.
LONGEST_RIDE_SECONDS = 8 * 3600
TALK = "talk"

_TALKING = Announcement(
    "Talk with your attendant",
    "Talk with your attendant, with pauses.",
    "Chat or read aloud, with pauses. Choose nothing.",
    TALK,
)
_LOOKING = Announcement("Look about you", "Look about you.", "Choose nothing.", "stand")
_LISTENING = Announcement("Listen, and choose nothing", "Listen, and choose nothing.", "", "stand")
_QUIET = (_LOOKING, _TALKING, _LISTENING, _TALKING)
QUIET_MINUTES = len(_QUIET) * QUIET_SECONDS // 60
MOST_UNWANTED = int(BUDGET_PER_MINUTE * QUIET_MINUTES)


class Result(NamedTuple):
    passed: bool | None  #: None until it has ended, when there is also a reason
    reason: str
    efforts: int
    hits: int
    unwanted: int  #: commands while none was asked for, or of the wrong class
    watched_s: float
    delay_s: float | None  #: from a cue to its command; the median


class _Failed(Exception):
    """The message is why."""


class Check:
    """It ends as soon as it cannot be passed. Nothing is fitted on it but the menus' pace."""

    def __init__(
        self,
        classes: Sequence[str],
        menus: Menus,
        chance: random.Random,
        note: Callable[[str], object] = lambda _: None,
    ) -> None:
        self._efforts, self._menus, self._note = Efforts(classes), menus, note
        names = menus.movements[:1] if menus.scheme == SCAN else menus.movements
        half = [*islice(cycle(names), EFFORTS // 2)]
        asked = [(name, cued) for name in half for cued in (True, False)]
        self._asked = chance.sample(asked, EFFORTS)
        self._misses: Counter[str] = Counter()
        self._delays: list[float] = []
        self._unwanted = self._quiet_hops = 0
        self._done = 0
        self.announcement = RELAX
        self._passed: bool | None = None
        self._reason = ""
        self._steps = self._conduct()

    def step(self, decision: Decision | None, *_: object) -> Command:
        self._efforts.hear(decision)
        next(self._steps, None)
        return STAND

    @property
    def result(self) -> Result:
        counts = self._done, self._done - self._misses.total(), self._unwanted
        delay_s = median(self._delays) if self._delays else None
        return Result(self._passed, self._reason, *counts, self._quiet_hops * HOP_SECONDS, delay_s)

    def _conduct(self) -> Steps[None]:
        try:
            # Six in a row, as in driving: efforts that crowd each other are harder to read.
            for half in (0, 1):
                for name, cued in self._asked[half::2]:
                    yield from self._settle()
                    yield from self._effort(name, cued)
                yield from self._settle()
                for shown in _QUIET[2 * half :][:2]:
                    yield from self._stay_quiet(shown)
            self._passed, self._reason = True, "The check is passed."
        except _Failed as failure:
            self._passed, self._reason = False, str(failure)
        self._note("passed" if self._passed else "failed")

    def _count_unwanted(self) -> None:
        self._note("unwanted")
        self._unwanted += 1
        if self._unwanted > MOST_UNWANTED:
            raise _Failed(
                f"The kit made {self._unwanted} commands that were not asked for, and the budget "
                f"is {MOST_UNWANTED}."
            )

    def _idle(self) -> Steps[None]:
        yield
        if self._efforts.command:
            self._count_unwanted()

    def _unreadable(self) -> _Failed:
        cause = self._efforts.trouble or announcements.RESTLESS
        return _Failed(f"The check could not go on: {cause.words}. {cause.remedy}".strip())

    def _settle(self) -> Steps[None]:
        efforts, began_s = self._efforts, self._efforts.now_s
        self.announcement = RELAX._replace(speech="Relax")
        while not efforts.is_rested or efforts.now_s < began_s + AFTERMATH_SECONDS:
            if efforts.is_unreadable:
                self.announcement = efforts.waiting()
            if efforts.now_s > began_s + 3 * LONGEST_SETTLING_SECONDS:
                raise self._unreadable()
            yield from self._idle()

    def _stay_quiet(self, shown: Announcement) -> Steps[None]:
        """Only time in which a command could have come counts. In talk, so does its muscle."""
        efforts, goal = self._efforts, self._quiet_hops + hops(QUIET_SECONDS)
        is_talk, began_s = shown is _TALKING, efforts.now_s
        passing = (announcements.CLENCH, announcements.BURST) if is_talk else ()
        spoken = cycle(map(self._menus.item, MOVES))
        self._note("talking" if is_talk else "quiet")
        self.announcement, next_item_s = shown, began_s + shown.speaking_s + 1
        while self._quiet_hops < goal:
            # A decoder that answers to the menu's sound would take the first item every time.
            if shown is _LISTENING and efforts.now_s >= next_item_s:
                item = next(spoken)
                self.announcement = item.shown._replace(detail="Choose nothing.", choices=())
                next_item_s += item.seconds
            yield from self._idle()
            self._quiet_hops += efforts.trouble is None or efforts.trouble in passing
            if efforts.now_s > began_s + 3 * QUIET_SECONDS:
                raise self._unreadable()

    def _effort(self, name: str, cued: bool) -> Steps[None]:
        efforts, any_effort = self._efforts, self._menus.scheme == SCAN
        task = self._menus.effort if any_effort else f"Think {name}"
        # Never "Think right now", which names no side.
        words = f"{'Now' if cued else 'In your own time'}, {task.lower()}"
        speech = task if cued else words
        symbol = name if name in MOVES else ""
        self.announcement = Announcement(words, speech, "", symbol, GO, ((name, "check"),), cued)
        self._note(f"asked {name}")
        asked_s = efforts.now_s
        while not efforts.command:
            if efforts.now_s >= asked_s + (CUED_SECONDS if cued else SELF_PACED_SECONDS + 2):
                break
            yield
        command, delay_s = efforts.command, efforts.now_s - asked_s
        is_meant = delay_s >= REACTION_SECONDS and (any_effort or command == name)
        self._done += 1
        if command and is_meant and (any_effort or not efforts.has_rival(name)):
            self._delays += [delay_s] * cued
            return
        self._misses[name] += 1
        if command and not is_meant:
            self._count_unwanted()
        if self._misses.total() > EFFORTS - FEWEST_HITS:
            raise _Failed(
                f"The kit missed {self._misses.total()} of your first {self._done} efforts, and "
                f"must read {FEWEST_HITS} of {EFFORTS}."
            )
        if 2 * self._misses[name] > sum(asked == name for asked, _ in self._asked):
            raise _Failed(f"The kit missed more than half of your efforts for {name}.")
