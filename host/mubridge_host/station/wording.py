"""Results and errors in words for the person, a carer or a therapist."""

import re
from datetime import date

from mubridge.bundle import NO_CONTROL, USABLE
from mubridge_host.station.store.records import Session

_SETTING = re.compile(r"--(board|port|montage|unit|link)\b")


def for_screen(message: str) -> str:
    """A command's options are settings here, or do not exist."""
    sentences = re.split(r"(?<=\.) ", _SETTING.sub(r"the Kit page's \1", message))
    kept = (sentence for sentence in sentences if not re.search(r"--[a-z]", sentence))
    text = " ".join(re.sub("^the ", "The ", sentence) for sentence in kept)
    return text.replace("run again", "start again").replace("and the Kit page's", "and")


def verdict_in_words(session: Session) -> tuple[str, str]:
    """A headline, and what follows from it."""
    if session.control and session.verdict == USABLE:
        return "The kit can tell when you try to move.", "Your efforts can move the hand today."
    if session.control:
        return (
            "The kit can tell some of the time when you try to move.",
            "It will miss many of your efforts, so assisted therapy suits today best.",
        )
    if session.verdict == NO_CONTROL:
        return (
            "The kit could not tell today when you try to move.",
            "That is common, and says nothing about how hard you tried. Therapy goes on with the "
            "kit's help, and you can calibrate again at any time.",
        )
    return (
        "The kit has too little to go on.",
        "Check the electrodes and calibrate again, or go on with the kit's help.",
    )


def day(value: date | str) -> str:
    read = date.fromisoformat(str(value))
    return f"{read.day} {read:%b %Y}"


def figure(value: float | None, form: str = ".0f") -> str:
    return "-" if value is None else re.sub(r"^[+-](?=[0.]+$)", "", format(value, form))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
