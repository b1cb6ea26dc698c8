"""What each scheme offers the rider, in what order and for how long."""

from collections.abc import Sequence
from typing import NamedTuple

from mubridge.bundle import Bundle
from mubridge.driving.announcements import GO, Announcement
from mubridge.driving.moves import CALL, CARRY_ON, FORWARD, LEFT, PARK, REVERSE, RIGHT, TURN
from mubridge.driving.schemes import SCAN, TWO, schemes_for
from mubridge.errors import MubridgeError
from mubridge.timing import REACTION_SECONDS

USUAL_DELAY_SECONDS = 2.0
SELF_PACED_SECONDS = 10.0
_SCAN_ROUNDS = 2
_TITLES = {CALL: "Call the attendant"}


class Offer(NamedTuple):
    """A command counts from `earliest_s` after it is made, until `seconds` after."""

    shown: Announcement
    earliest_s: float
    seconds: float
    any_effort: bool = False


def trained_delay_s(bundle: Bundle) -> float:
    return (bundle.training.get("control") or {}).get("delay_s") or USUAL_DELAY_SECONDS


def _matched(movements: Sequence[str], actions: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """A class that is named like an action does that one."""
    spare = (name for name in movements if name not in actions)
    return tuple((action if action in movements else next(spare), action) for action in actions)


class Menus:
    """`delay_s` is how long this rider's commands come after a cue."""

    def __init__(self, classes: Sequence[str], scheme: str, delay_s: float) -> None:
        if scheme not in (possible := schemes_for(classes)):
            raise MubridgeError(
                f"The {scheme} scheme does not fit the classes {', '.join(classes)}. "
                f"Choose {' or '.join(possible)}."
            )
        movements = classes[1:]
        if scheme == TWO:
            sided = {LEFT, RIGHT} <= {*movements}
            movements = [LEFT, RIGHT] if sided else movements[:2]
        self.scheme, self.movements = scheme, tuple(movements)
        self.effort = f"Think {movements[0] if len(movements) == 1 else 'any movement'}"
        # An earlier command is a late answer to the item before, or no answer at all.
        self._earliest_s = max(REACTION_SECONDS, delay_s - 1.2)
        self._dwell_s = max(3.5, delay_s + 2.0)

    def item(self, action: str) -> Offer:
        """One step of a scanning menu."""
        words = _TITLES.get(action, action.capitalize())
        choices = tuple((name, action) for name in self.movements)
        detail = f"{self.effort} now to choose this."
        shown = Announcement(words, action.capitalize(), detail, action, GO, choices)
        return Offer(shown, self._earliest_s, self._dwell_s, any_effort=True)

    def _page(self, words: str, speech: str, *actions: str) -> Offer:
        choices = _matched(self.movements, actions)
        detail = " ".join(
            f"Think {name}." if name == action else f"Think {name} for {action}."
            for name, action in choices
        )
        shown = Announcement(words, speech, detail, CARRY_ON, GO, choices, cued=False)
        return Offer(shown, REACTION_SECONDS, SELF_PACED_SECONDS)

    def _rarer(self) -> list[Offer]:
        """First comes one that moves nothing, for an effort that was meant for the page before."""
        return [*map(self.item, (CARRY_ON, REVERSE, CALL, PARK))]

    def driving(self) -> list[Offer]:
        """What is offered in turn, until one is taken. After the last, the chair parks."""
        if self.scheme == SCAN:
            return [*map(self.item, (FORWARD, LEFT, RIGHT, REVERSE, CALL, PARK))] * _SCAN_ROUNDS
        if self.scheme == TWO:
            return [self._page("Forward or turn", "Ready", FORWARD, TURN), *self._rarer()]
        return [self._page("Ready", "Ready", FORWARD, LEFT, RIGHT), *self._rarer()]

    def turning(self) -> list[Offer]:
        return [self._page("Left or right", "Which way?", LEFT, RIGHT), *self._rarer()]
