"""The ways to steer with three movement classes, with two, and with one.

`run --help` lists them, so this imports nothing slow.
"""

from collections.abc import Sequence
from typing import NamedTuple

from mubridge.driving.moves import LEFT, RIGHT

DIRECT, TWO, SCAN = "direct", "two", "scan"


class Scheme(NamedTuple):
    title: str
    explanation: str


SCHEMES = {
    DIRECT: Scheme("Direct", "Think forward, left or right, and the chair goes that way."),
    TWO: Scheme("Two efforts", "One effort goes forward. The other offers a turn, left or right."),
    SCAN: Scheme("One effort", "A menu says each move in turn. Any effort takes the one on offer."),
}


def schemes_for(classes: Sequence[str]) -> list[str]:
    """The quickest first."""
    movements = classes[1:]
    is_direct = len(movements) == 3 and {LEFT, RIGHT} <= {*movements}
    return [DIRECT] * is_direct + [TWO] * (len(movements) >= 2) + [SCAN]
