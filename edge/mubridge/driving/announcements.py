"""What the rider is shown and told, and every cause of a stop."""

from typing import NamedTuple

from mubridge.advice import advise
from mubridge.guard.faults import Fault, describe
from mubridge.status import Status
from mubridge_firmware import notices

PLAIN, GO, ALARM = "plain", "go", "alarm"
_LETTERS_A_SECOND = 14  # of speech at its usual rate


class Announcement(NamedTuple):
    words: str
    speech: str = ""
    detail: str = ""
    symbol: str = ""
    tone: str = PLAIN
    #: Each class that would count now, with what it would do.
    choices: tuple[tuple[str, str], ...] = ()
    cued: bool = True  #: an effort is wanted now, and not when the rider likes

    @property
    def speaking_s(self) -> float:
        return len(self.speech) / _LETTERS_A_SECOND


class Cause(NamedTuple):
    name: str  #: for the records
    words: str
    remedy: str = ""

    def announced(self, result: str) -> Announcement:
        words = f"{result}: {self.words}"
        return Announcement(words, words, self.remedy, "stop", ALARM)


RELAX = Announcement("Relax", symbol="cross")
STARTING = Cause("starting", "waiting for a clean signal")
CLENCH = Cause("clench", "jaw clench", "Relax your jaw and neck.")
BURST = Cause("burst", "the signal is unlike your usual one", "Keep your head and the wires still.")
DOUBT = Cause("doubt", "not sure what you meant")
MISTIMED = Cause("doubt", "not sure which you meant", "That effort came between two choices.")
NO_LINK = Cause("link", "lost the controller", advise(Status()))
SWITCHED_OFF = Cause("limit", "that move is switched off", "The controller's limit for it is 0.")
IDLE = Cause("idle", "nothing was chosen")
RESTLESS = Cause("restless", "the kit sees no rest")
CHOSEN = Cause("chosen", "as you chose")

_OF_NOTICES = {
    notices.EXPIRED: ("link", "commands came too late"),
    notices.LATE: ("link", "commands came too late"),
    notices.RECONNECTED: NO_LINK[:2],
    notices.LINK_LOST: NO_LINK[:2],
    notices.NOT_HELD: ("attendant", "the attendant is not holding the button"),
    notices.EMERGENCY_STOP: ("emergency stop", "emergency stop"),
    notices.STOP_SWITCH: ("stop switch", "stop switch"),
    notices.BUMPER: ("bumper", "the bumper hit something"),
    notices.RUN_TIME: ("limit", "the motors must rest"),
    notices.RESTING: ("limit", "the motors must rest"),
}


def of_fault(fault: Fault, channel: str | None = None) -> Cause:
    if fault is Fault.MUSCLE:
        return CLENCH
    is_lost = fault in (Fault.STALE, Fault.GAP, Fault.DROP)
    return Cause(fault.label, "signal lost" if is_lost else "bad signal", describe(fault, channel))


def of_controller(status: Status) -> Cause:
    """Why it is not ready."""
    if not status.connected:
        return NO_LINK
    name, words = _OF_NOTICES.get(status.notice, ("controller", "the controller is not ready"))
    return Cause(name, words, advise(status))
