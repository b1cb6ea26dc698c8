"""The modes of therapy, and what a therapist allows one person."""

from dataclasses import dataclass
from typing import NamedTuple

from mubridge.fields import Fields
from mubridge.status import SIDES

BRAIN, ASSIST, GUIDED, PASSIVE, SELF_PACED = "brain", "assist", "guided", "passive", "self-paced"
NEITHER = "neither"


class Mode(NamedTuple):
    title: str
    explanation: str
    needs_control: bool


MODES = {
    BRAIN: Mode("Brain-triggered", "On the cue, try to move. Your effort moves the hand.", True),
    ASSIST: Mode("Assisted", "On the cue, try to move. After a while, the kit helps.", False),
    GUIDED: Mode("Guided", "The hand moves on the cue, and you try to move with it.", False),
    PASSIVE: Mode("Passive", "Relax while the kit moves your hand. You need no cap.", False),
    SELF_PACED: Mode(
        "Self-paced", "There is no cue. Try when you like, and relax between tries.", True
    ),
}
LIMITS = {
    "repetitions": (1, 500),
    "minutes": (1, 180),
    "days_per_week": (1, 7),
    "attempt_s": (3, 15),
    "rest_s": (3, 30),
}


@dataclass(frozen=True)
class Prescription:
    side: str  #: or NEITHER, for somebody who only drives
    modes: tuple[str, ...] = (BRAIN, ASSIST, GUIDED, PASSIVE)
    repetitions: int = 60  #: a day, of strokes in either direction
    minutes: int = 30  #: a day
    days_per_week: int = 5
    attempt_s: int = 5
    rest_s: int = 5

    @property
    def has_hand(self) -> bool:
        return self.side != NEITHER

    @classmethod
    def read(cls, fields: Fields) -> "Prescription":
        if (side := fields.choice("side", (*SIDES, NEITHER))) == NEITHER:
            return cls(side, modes=(), repetitions=0, minutes=0, days_per_week=0)
        modes = fields.choices("modes", MODES)
        if all(MODES[mode].needs_control for mode in modes):
            raise fields.error(
                "allow assisted, guided or passive therapy too, for days when the kit cannot read "
                "the person's efforts"
            )
        return cls(side, modes, **{name: fields.whole(name, *LIMITS[name]) for name in LIMITS})


def other_side(side: str) -> str:
    return SIDES[1 - SIDES.index(side)]
