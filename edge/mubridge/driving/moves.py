"""What a rider can ask for. Each move is short, and ends by itself."""

from typing import NamedTuple

from mubridge_firmware import protocol

FORWARD, LEFT, RIGHT, REVERSE = "forward", "left", "right", "reverse"
TURN, CARRY_ON, CALL, PARK = "turn", "carry on", "call", "park"
WAKE, UNLOCK, CONFIRM = "wake", "unlock", "confirm"

#: A frame's action, speed and turn.
Command = tuple[int, int, int]
STAND: Command = (protocol.STOP, 0, 0)


class Move(NamedTuple):
    speed: int  #: in percent of the controller's own limit, as is the turn
    turn: int
    seconds: float

    @property
    def command(self) -> Command:
        return protocol.DRIVE, self.speed, self.turn


MOVES = {
    FORWARD: Move(100, 0, 2.0),
    LEFT: Move(0, -100, 1.2),
    RIGHT: Move(0, 100, 1.2),
    REVERSE: Move(-100, 0, 1.2),
}
