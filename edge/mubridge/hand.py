"""The hand application: what each class means for a hand."""

import re
from collections.abc import Mapping, Sequence

from mubridge.errors import MubridgeError
from mubridge_firmware import protocol

_ACTIONS = ("open", "close", "toggle")
# In order of precedence, so that `left fist` goes by its side.
_BY_WORD = {
    "left": "open",
    "right": "close",
    **dict.fromkeys(("open", "release", "extend"), "open"),
    **dict.fromkeys(("close", "grasp", "grip", "flex"), "close"),
}


def default_actions(movements: Sequence[str]) -> dict[str, str]:
    """What the names themselves say, provided that the hand can then both close and open."""
    if len(movements) == 1:
        return {movements[0]: "toggle"}
    actions: dict[str, str] = {}
    for word, action in _BY_WORD.items():
        for name in movements:
            if word in re.split("[ _-]", name):
                actions.setdefault(name, action)
    return actions if set(actions.values()) == {"open", "close"} else {}


class Hand:
    def __init__(self, classes: Sequence[str], actions: Mapping[str, str] | None = None) -> None:
        movements = classes[1:]
        self._example = f"{movements[0]}=open,{movements[-1]}=close"
        self.actions = {
            name.lower(): action.lower()
            for name, action in (actions or default_actions(movements)).items()
        }
        for name, action in self.actions.items():
            if name not in movements or action not in _ACTIONS:
                raise MubridgeError(
                    f"--actions has {name}={action}. The classes are {', '.join(movements)}, "
                    f"and the actions are {', '.join(_ACTIONS)}."
                )

    def require_actions(self) -> None:
        if not self.actions:
            raise MubridgeError(
                "The bundle's class names do not say which opens the hand and which closes it. "
                f"Say so with --actions, such as --actions {self._example}."
            )

    def action(self, command: str | None, percent_closed: int) -> int:
        """The frame's action for a hop: a command starts a stroke, any other hop lets it go on."""
        action = self.actions.get(command or "")
        if action == "toggle":
            # A hand that stopped part-way opens, which is the safe direction.
            return protocol.OPEN if percent_closed else protocol.CLOSE
        if action:
            return protocol.OPEN if action == "open" else protocol.CLOSE
        return protocol.CONTINUE
