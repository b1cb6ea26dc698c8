"""The boards by name, and what the guard knows about each."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mubridge.errors import MubridgeError
from mubridge.guard import wiring
from mubridge.guard.packets import CounterRule
from mubridge.sources import RUNNING_COUNTER

CYTON_RAIL_UV = 187_500.0
GANGLION_RAIL_UV = 1.2e6 / (1.5 * 51)


@dataclass(frozen=True)
class Traits:
    counter: CounterRule | None = None
    rail_uv: float = math.inf
    needs_serial_port: bool = False
    check_wiring: Callable[[np.ndarray], None] | None = None


TRAITS = {
    "cyton": Traits(CounterRule(256), CYTON_RAIL_UV, True, wiring.refuse_unexpected_daisy),
    "cyton-daisy": Traits(CounterRule(256, 2), CYTON_RAIL_UV, True, wiring.refuse_missing_daisy),
    "ganglion": Traits(RUNNING_COUNTER, GANGLION_RAIL_UV, True),
    "ganglion-native": Traits(RUNNING_COUNTER, GANGLION_RAIL_UV),
}
_ALIASES = {"daisy": "cyton-daisy"}
#: The boards that need no BrainFlow, and whether each has a Daisy.
CYTONS = {"cyton": False, "cyton-daisy": True}
GANGLIONS = ("ganglion", "ganglion-native")


def brainflow_ids() -> dict[str, int]:
    """Needs BrainFlow's package, and is empty without it, but does not need its library."""
    try:
        from brainflow.board_shim import BoardIds
    except ImportError:
        return {}
    # These three need another board's settings to say what their rows hold.
    not_boards = (BoardIds.NO_BOARD, BoardIds.PLAYBACK_FILE_BOARD, BoardIds.STREAMING_BOARD)
    return {
        board.name.removesuffix("_BOARD").lower().replace("_", "-"): board.value
        for board in BoardIds
        if board not in not_boards
    }


def find_board(typed: str) -> tuple[str, Traits]:
    """(name, traits) for a name in any of the usual spellings."""
    name = typed.strip().lower().replace("_", "-").replace("+", "-").removesuffix("-board")
    name = _ALIASES.get(name, name)
    if name not in TRAITS and name not in (others := brainflow_ids()):
        names = ", ".join(dict.fromkeys([*TRAITS, *others]))
        raise MubridgeError(f"There is no board {name}. The boards are {names}.")
    return name, TRAITS.get(name, Traits())
