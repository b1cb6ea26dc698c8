"""What the person is shown and told."""

from typing import NamedTuple

from mubridge_host.station.store.records import ASSISTED, BY_BRAIN, PASSIVELY

_MOVING = {"open": "opening", "close": "closing"}
_TASKS = {
    "attempt": ("Try to squeeze your {} hand", "Squeeze"),
    "imagine": ("Imagine squeezing your {} hand", "Imagine"),
    "move": ("Grasp with your {} hand", "Grasp"),
}
_MOVERS = {
    BY_BRAIN: "Your effort is {} your {} hand",
    ASSISTED: "Keep trying. The kit is {} your {} hand",
    PASSIVELY: "Stay loose. The kit is {} your {} hand",
}


class Prompt(NamedTuple):
    look: str  #: wait, rest, warning, go, relax, moving, paused, break, training; or a tone
    words: str
    speech: str = ""
    side: str = ""
    effort: bool = False  #: the person is asked to try
    cued: bool = True  #: now, and not when they like
    detail: str = ""
    symbol: str = ""
    choices: tuple[tuple[str, str], ...] = ()  #: as in a chair's announcement
    beep: bool = False


REST = Prompt("rest", "Rest", "Rest")
MISSED = Prompt("rest", "Not this time. Rest", "Rest")
# As striking as the cue to move, so that the mere sight or sound of a cue tells a decoder nothing.
RELAX = Prompt("relax", "Keep your hands still and loose", "Stay loose")
GETTING_READY = Prompt("wait", "Getting ready")
PAUSED = Prompt("paused", "Stopped", "Stopped")
BREAK = Prompt("break", "Take a break", "Take a break")
CHECKING = Prompt("rest", "Rest while the kit checks")
TRAINING = Prompt("training", "Well done. The kit is learning your signals", "Well done")


def warning(side: str) -> Prompt:
    return Prompt("warning", "Get ready", side=side)


def task(name: str, side: str, both_hands: bool) -> Prompt:
    words, speech = _TASKS[name]
    return Prompt("go", words.format(side), side if both_hands else speech, side, True)


def attempt(verb: str, side: str, cued: bool = True) -> Prompt:
    words = f"Try to {verb} your {side} hand" + ("" if cued else " whenever you like")
    return Prompt("go", words, verb if cued else "When you like", side, True, cued)


def moving(verb: str, side: str, moved_by: str) -> Prompt:
    words = _MOVERS[moved_by].format(_MOVING[verb], side)
    passive = moved_by == PASSIVELY
    return Prompt("moving", words, _MOVING[verb] if passive else "", side, not passive)
