"""The live source that a user's options name."""

from collections.abc import Sequence

from mubridge.errors import MubridgeError
from mubridge.sources import LiveSource

LSL = "lsl"


def choose_source(
    board: str, port: str | None, montage: Sequence[str] | None, unit: str | None = None
) -> LiveSource:
    if board.strip().lower() == LSL:
        from mubridge.sources.lsl import LslStream

        return LslStream(port, montage, unit)
    if not montage:
        raise MubridgeError("A board needs --montage: the electrode on each input, in order.")
    if unit:
        raise MubridgeError("A board gives microvolts, and --unit is for LSL. Leave it out.")
    from mubridge.sources.board import Board

    return Board(board, port, montage)
