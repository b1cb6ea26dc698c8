"""From a rider's efforts to a chair's commands. docs/driving.md draws the states.

The driver is a generator that takes one step a hop. A hop's command is to stand, unless `_move`
has found that hop's EEG clean and the controller ready.
"""

import math
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import TypeVar

from mubridge.advice import advise
from mubridge.driving import announcements
from mubridge.driving.announcements import ALARM, GO, RELAX, Announcement, Cause, of_controller
from mubridge.driving.efforts import Efforts
from mubridge.driving.menus import Menus, Offer
from mubridge.driving.moves import CALL, CONFIRM, MOVES, PARK, STAND, TURN, UNLOCK, WAKE, Command
from mubridge.pipeline import Decision
from mubridge.status import Status
from mubridge.timing import HOP_SECONDS, hops
from mubridge_firmware import protocol

#: Being moved, and seeing it, lower the same rhythms as imagining it does.
AFTERMATH_SECONDS = 1.6
LONGEST_SETTLING_SECONDS = 20
#: Talk begins a menu again and again, and its end, where the chair parks, might never come.
LONGEST_UNDECIDED_SECONDS = 40
UNLOCK_REST_SECONDS = 4
_ANSWER_HOPS = hops(0.4)  # by when a controller that was going to move has said so
_ATTENDANT = protocol.ARM_BUTTON | protocol.HOLD_TO_RUN

_Result = TypeVar("_Result")
Steps = Generator[None, None, _Result]


class _Again(Exception):
    """Say this, wait for rest, and begin the menu again."""

    def __init__(self, shown: Announcement = RELAX) -> None:
        self.shown = shown


class _Park(Exception):
    def __init__(self, cause: Cause) -> None:
        self.cause = cause


class Driver:
    """It begins parked. `note` hears of each move, stop, unwanted command and change of state."""

    def __init__(
        self,
        classes: Sequence[str],
        menus: Menus,
        note: Callable[[str], object] = lambda _: None,
        opening: str = "Parked",
    ) -> None:
        self._efforts, self._menus, self._note = Efforts(classes), menus, note
        self._status, self._was_sent, self._command = Status(), True, STAND
        self._wait_s = self._chosen_s = 0.0
        self.announcement = Announcement(opening, opening, symbol=PARK)
        self.parked, self.calling = True, False
        self.move: str | None = None
        self.watched_s = 0.0  #: in which a command could have come, and would have been unwanted
        self._steps = self._conduct()

    def step(self, decision: Decision | None, status: Status, was_sent: bool = True) -> Command:
        """No decision is a silence. `was_sent` is whether the last command could go."""
        self._efforts.hear(decision)
        if status.switches & ~self._status.switches & _ATTENDANT and self._status.connected:
            self.answer_call()
        self._status, self._was_sent, self._command = status, was_sent, STAND
        next(self._steps)
        return self._command

    def interrupt(self) -> None:
        """For when steps are about to be missed. Nothing that was under way goes on after them."""
        if self.move:
            self._note("stopped paused")
        self._steps.close()
        self._park("paused")
        self.announcement = Announcement("Parked", "Parked", symbol=PARK)
        self._steps = self._conduct()

    def answer_call(self) -> None:
        self.calling = False

    def ask_to_wait(self, seconds: float) -> None:
        """After this move. Any command in that time is unwanted."""
        self._wait_s = seconds

    def _conduct(self) -> Steps[None]:
        shown = self.announcement
        while True:
            try:
                yield from self._settle(shown)
                shown = yield from (self._unlock() if self.parked else self._drive())
            except _Again as again:
                shown = again.shown
            except _Park as park:
                shown = park.cause.announced("Parked")._replace(symbol=PARK)
                self._park(park.cause.name)

    def _park(self, why: str) -> None:
        if not self.parked:
            self._note(f"parked {why}")
        self.parked = True

    def _hop(self) -> Steps[None]:
        yield
        if not self.parked and not self._status.armed:
            raise _Park(of_controller(self._status))

    def _keep_still(self, seconds: float) -> Steps[None]:
        for _ in range(hops(seconds)):
            yield from self._hop()
            self.watched_s += 0 if self._efforts.trouble else HOP_SECONDS
            if self._efforts.command:
                self._note("unwanted")

    def _settle(self, shown: Announcement) -> Steps[None]:
        efforts, self.announcement = self._efforts, shown
        yield from self._keep_still(max(shown.speaking_s + 0.5, AFTERMATH_SECONDS))
        if self._wait_s:
            self.announcement = Announcement("Wait here", "Wait here", "Stay relaxed.", "stand")
            seconds, self._wait_s = self._wait_s, 0.0
            yield from self._keep_still(seconds)
        give_up_s = efforts.now_s + LONGEST_SETTLING_SECONDS
        while not efforts.is_rested:
            self.announcement = efforts.waiting()
            if not self.parked and efforts.now_s > give_up_s:
                raise _Park(efforts.trouble or announcements.RESTLESS)
            yield from self._keep_still(HOP_SECONDS)

    def _choose(self, offers: Iterable[Offer]) -> Steps[tuple[str, str | None]]:
        """The action taken, and the class that must then stay unrivalled, if it mattered."""
        efforts = self._efforts
        for offer in offers:
            self.announcement, offered_s = offer.shown, efforts.now_s
            while efforts.now_s < offered_s + offer.seconds:
                yield from self._hop()
                if efforts.is_unreadable:
                    raise _Again(efforts.waiting())
                if not (name := efforts.command):
                    continue
                if efforts.now_s < offered_s + offer.earliest_s:
                    raise self._refusal(announcements.MISTIMED)
                action = dict(offer.shown.choices).get(name)
                if not action or (not offer.any_effort and efforts.has_rival(name)):
                    raise self._refusal(announcements.DOUBT)
                self._chosen_s = efforts.now_s
                return action, None if offer.any_effort else name
        raise _Park(announcements.IDLE)

    def _refusal(self, cause: Cause) -> _Again:
        self._note(f"refused {cause.name}")
        return _Again(cause.announced("Not moving"))

    def _unlock(self) -> Steps[Announcement]:
        """Three efforts, two of them on cue, with a rest that must be kept before the last."""
        menus, efforts = self._menus, self._efforts
        while not efforts.command:
            self.announcement = self._while_parked()
            yield
        yield from self._settle(Announcement("Menu. Relax", "Menu", symbol="cross"))
        action, _ = yield from self._choose(map(menus.item, [UNLOCK] * self._status.armed + [CALL]))
        if action == CALL:
            return self._call()
        shown = Announcement("Relax, then confirm", "Relax, then confirm", symbol="cross")
        self.announcement, rested_s = shown, math.inf
        give_up_s = efforts.now_s + LONGEST_SETTLING_SECONDS
        while efforts.now_s < rested_s + UNLOCK_REST_SECONDS:
            yield
            if efforts.command or efforts.is_unreadable or efforts.now_s > give_up_s:
                raise _Park(efforts.trouble or announcements.RESTLESS)
            rested_s = min(rested_s, efforts.now_s) if efforts.is_rested else rested_s
        yield from self._choose([menus.item(CONFIRM)])
        self.parked = self.calling = False
        self._note("unlocked")
        return Announcement("Unlocked. Relax", "Unlocked", symbol=UNLOCK)

    def _while_parked(self) -> Announcement:
        if self._efforts.is_unreadable:
            return self._efforts.waiting()._replace(speech="", symbol=PARK)
        advice = "" if self._status.armed else advise(self._status)
        detail = f"{self._menus.effort} for the menu. {advice}".strip()
        choices = tuple((name, WAKE) for name in self._menus.movements)
        return Announcement("Parked", "", detail, PARK, choices=choices, cued=False)

    def _call(self) -> Announcement:
        self._park(CALL)
        self._note(CALL)
        self.calling = True
        return Announcement("Calling the attendant", "Calling the attendant", "", CALL, ALARM)

    def _drive(self) -> Steps[Announcement]:
        if self._efforts.now_s > self._chosen_s + LONGEST_UNDECIDED_SECONDS:
            raise _Park(announcements.IDLE)
        action, name = yield from self._choose(self._menus.driving())
        if action == TURN:
            yield from self._settle(Announcement("Turn. Relax", "Turn", symbol="cross"))
            action, name = yield from self._choose(self._menus.turning())
        if action == CALL:
            return self._call()
        if action == PARK:
            raise _Park(announcements.CHOSEN)
        if action not in MOVES:
            return RELAX
        if self._status.state != protocol.READY:
            raise self._refusal(of_controller(self._status))
        yield from self._move(action, name)
        return Announcement("Done. Relax", "Done", symbol="cross")

    def _move(self, action: str, name: str | None) -> Steps[None]:
        move, words = MOVES[action], action.capitalize()
        self.announcement = Announcement(words, words, "Clench your jaw to stop.", action, GO)
        self._note(action)
        self.move = action
        try:
            for count in range(hops(move.seconds)):
                self._command = move.command
                yield
                if cause := self._reason_to_stop(name, count):
                    self._note(f"stopped {cause.name}")
                    raise _Again(cause.announced("Stopped")) if self._status.armed else _Park(cause)
        finally:
            self.move = None

    def _reason_to_stop(self, name: str | None, hops_moved: int) -> Cause | None:
        efforts, status = self._efforts, self._status
        if status.state != protocol.READY:
            return of_controller(status)
        if efforts.trouble:
            return efforts.trouble
        if not self._was_sent:
            return announcements.NO_LINK
        if efforts.command or (name and efforts.contradicts(name)):
            return announcements.DOUBT
        if hops_moved >= _ANSWER_HOPS and not status.moving:
            return announcements.SWITCHED_OFF
        return None
