"""The hand application: what each class means for a hand."""

from collections.abc import Mapping, Sequence

from mubridge.errors import MubridgeError
from mubridge_firmware import protocol

_ACTIONS = ("open", "close", "toggle")
_BY_NAME = {"left": "open", "open": "open", "right": "close", "close": "close"}


def default_actions(classes: Sequence[str]) -> dict[str, str]:
    """A lone class toggles. Otherwise left opens and right closes, or the first and second do."""
    if len(classes) == 1 and classes[0] not in _ACTIONS:
        return {classes[0]: "toggle"}
    actions = {name: _BY_NAME[name] for name in classes if name in _BY_NAME}
    spare = [action for action in ("open", "close") if action not in actions.values()]
    return actions | dict(
        zip((name for name in classes if name not in actions), spare, strict=False)
    )


class Hand:
    def __init__(self, classes: Sequence[str], actions: Mapping[str, str] | None = None) -> None:
        movements = classes[1:]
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

    def action(self, command: str | None, percent_closed: int) -> int:
        """The frame's action for a hop: a command starts a stroke, any other hop lets it go on."""
        action = self.actions.get(command or "")
        if action == "toggle":
            # A hand that stopped part-way opens, which is the safe direction.
            return protocol.OPEN if percent_closed else protocol.CLOSE
        if action:
            return protocol.OPEN if action == "open" else protocol.CLOSE
        return protocol.CONTINUE
