"""The hand application: what each class means for a hand."""

import re
from collections.abc import Mapping, Sequence

from mubridge.errors import MubridgeError
from mubridge.status import SIDES, Kit
from mubridge_firmware import protocol

_ACTIONS = ("open", "close", "toggle")
# A measured position is never exactly zero, and a loaded motor ends its opening short.
_OPEN_PERCENT, _OPENED_PERCENT = 5, 50
# In order of precedence, so that `left fist` goes by its side.
_BY_WORD = {
    "left": "open",
    "right": "close",
    **dict.fromkeys(("open", "release", "extend"), "open"),
    **dict.fromkeys(("close", "grasp", "grip", "flex"), "close"),
}


def _words(text: str) -> list[str]:
    return re.split("[ _-]+", text)


def default_actions(movements: Sequence[str], hands: int = 1) -> dict[str, str]:
    """What the names themselves say, provided that the hand can then both close and open."""
    sided = {name: side for side in SIDES for name in movements if side in _words(name)}
    if hands == 2 and sided:
        return {name: f"toggle-{side}" for name, side in sided.items()}
    if len(movements) == 1:
        return {movements[0]: "toggle"}
    actions: dict[str, str] = {}
    for word, action in _BY_WORD.items():
        for name in movements:
            if word in _words(name):
                actions.setdefault(name, action)
    return actions if set(actions.values()) == {"open", "close"} else {}


class Toggle:
    """Which way one hand goes next. One that stopped part-way opens, the safe direction."""

    def __init__(self) -> None:
        self._open_below = _OPEN_PERCENT

    def is_open(self, percent_closed: int) -> bool:
        return percent_closed <= self._open_below

    def began(self, verb: str) -> None:
        self._open_below = _OPENED_PERCENT if verb == "open" else _OPEN_PERCENT


class Hand:
    def __init__(self, classes: Sequence[str], actions: Mapping[str, str] | None = None) -> None:
        self._movements = classes[1:]
        self._chosen = {
            name.lower(): "-".join(_words(action.lower()))
            for name, action in (actions or {}).items()
        }
        self.actions = self._chosen or default_actions(self._movements)
        self._strokes: dict[str | None, tuple[str, list[int]]] = {}
        self._toggles = [Toggle() for _ in SIDES]
        for name, action in self.actions.items():
            verb, _, side = action.partition("-")
            if name not in self._movements or verb not in _ACTIONS or side not in ("", *SIDES):
                raise MubridgeError(
                    f"--actions has {name}={action}. The classes are {', '.join(self._movements)}, "
                    f"and the actions are {', '.join(_ACTIONS)}, or with a side, toggle-left."
                )

    def attach(self, kit: Kit) -> None:
        """Settle the actions for this controller's hands. Until then, no class moves anything."""
        hands = kit.hands()
        if not hands:
            raise MubridgeError(f"{kit.name} drives a chair, and a hand's commands are not for it.")
        kit.require_fitted_limits()
        self.actions = self._chosen or default_actions(self._movements, len(hands))
        if not self.actions:
            raise MubridgeError(
                "The bundle's class names do not say which opens the hand and which closes it. "
                "Say so with --actions, such as "
                f"--actions {self._movements[0]}=open,{self._movements[-1]}=close."
            )
        self._strokes = {}
        for name, action in self.actions.items():
            verb, _, side = action.partition("-")
            if side and side not in hands:
                raise MubridgeError(f"--actions has {action}, but {kit.name} has no {side} hand.")
            self._strokes[name] = verb, [hands[side]] if side else list(hands.values())

    def action(self, command: str | None, percents_closed: Sequence[int]) -> tuple[int, int]:
        """A hop's (action, hands): a command starts a stroke, any other hop lets it go on."""
        if command not in self._strokes:
            return protocol.CONTINUE, 0
        verb, axes = self._strokes[command]
        if verb == "toggle":
            is_open = all(self._toggles[axis].is_open(percents_closed[axis]) for axis in axes)
            verb = "close" if is_open else "open"
        for axis in axes:
            self._toggles[axis].began(verb)
        return protocol.OPEN if verb == "open" else protocol.CLOSE, sum(1 << axis for axis in axes)
