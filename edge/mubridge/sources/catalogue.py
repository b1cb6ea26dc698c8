"""BrainFlow's boards by name, and what the guard knows about each."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from brainflow.board_shim import BoardIds

from mubridge.errors import MubridgeError
from mubridge.guard import wiring
from mubridge.guard.packets import CounterRule

CYTON_RAIL_UV = 187_500.0
GANGLION_RAIL_UV = 1.2e6 / (1.5 * 51)


@dataclass(frozen=True)
class Traits:
    counter: CounterRule | None = None
    rail_uv: float = math.inf
    needs_serial_port: bool = False
    check_wiring: Callable[[np.ndarray], None] | None = None


_GANGLION_COUNTER = CounterRule(100, every=2)
TRAITS = {
    "cyton": Traits(CounterRule(256), CYTON_RAIL_UV, True, wiring.refuse_unexpected_daisy),
    "cyton-daisy": Traits(CounterRule(256, 2), CYTON_RAIL_UV, True, wiring.refuse_missing_daisy),
    "ganglion": Traits(_GANGLION_COUNTER, GANGLION_RAIL_UV, True),
    "ganglion-native": Traits(_GANGLION_COUNTER, GANGLION_RAIL_UV),
}
_ALIASES = {"daisy": "cyton-daisy"}
# These three need another board's settings to say what their rows hold.
_NOT_BOARDS = (BoardIds.NO_BOARD, BoardIds.PLAYBACK_FILE_BOARD, BoardIds.STREAMING_BOARD)
BOARDS = {
    board.name.removesuffix("_BOARD").lower().replace("_", "-"): board
    for board in BoardIds
    if board not in _NOT_BOARDS
}


def find_board(typed: str) -> tuple[str, int, Traits]:
    """(name, BrainFlow's id, traits) for a name in any of the usual spellings."""
    name = typed.strip().lower().replace("_", "-").replace("+", "-").removesuffix("-board")
    name = _ALIASES.get(name, name)
    if name not in BOARDS:
        raise MubridgeError(f"There is no board {name}. The boards are {', '.join(BOARDS)}.")
    return name, BOARDS[name].value, TRAITS.get(name, Traits())
