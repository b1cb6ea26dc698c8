"""A chair that moves as the real firmware's pins tell it to. It has no inertia of its own."""

import math
from collections.abc import Callable
from typing import NamedTuple

from mubridge.emulator.controller import SteppedController
from mubridge.emulator.pins import chair_settings
from mubridge.link import Link

RADIUS_METRES = 0.33
# At full deflection. The default limits then make a move 1 m or 30 degrees.
TOP_METRES_A_SECOND, TOP_TURN_A_SECOND = 1.94, math.radians(109.5)
_SWITCHED_SHARE = 0.26  # a slow profile, which on a real chair its own controller sets
_PULL_SECONDS, _PULL_METRES_A_SECOND = 0.6, 0.25


class Pose(NamedTuple):
    """Metres east and north, and radians clockwise from north."""

    x: float = 0.0
    y: float = 0.0
    heading: float = 0.0

    def moved(self, metres: float, turn: float = 0.0) -> "Pose":
        x, y, heading = self
        return Pose(x + metres * math.sin(heading), y + metres * math.cos(heading), heading + turn)


_ORIGIN = Pose()


class VirtualChair:
    """`clearance` is a point's distance from the nearest obstacle.

    A collision presses the bumper. The attendant then pulls the chair clear, and arms it again.
    """

    def __init__(
        self,
        settings: dict | None = None,
        pose: Pose = _ORIGIN,
        clearance: Callable[[float, float], float] = lambda x, y: math.inf,
    ) -> None:
        settings = settings or chair_settings()
        self._chair, self._clearance, self.pose = settings["chair"], clearance, pose
        self.controller = SteppedController(settings, self._roll)
        self.collisions, self.metres = 0, 0.0
        self._pull_s = self._pull_way = 0.0

    def link(self) -> Link:
        return Link("the virtual chair", lambda: self.controller, lambda _: self.controller.key)

    def deflection(self) -> tuple[float, float]:
        """Speed and turn, each -1 to 1, as the chair's input sees them."""
        chair, pins = self._chair, self.controller.pins
        if not pins.outputs.get(chair["enable_pin"]):
            return 0.0, 0.0
        if chair["kind"] == "switches":
            ways = ("forward", "reverse", "right", "left")
            ahead, back, right, left = (pins.outputs[chair[f"{way}_pin"]] for way in ways)
            return _SWITCHED_SHARE * (ahead - back), _SWITCHED_SHARE * (right - left)
        speed, turn = (
            (pins.codes[chair[f"{axis}_address"]] - chair[f"{axis}_neutral"])
            / chair[f"{axis}_swing"]
            for axis in ("speed", "turn")
        )
        return speed, turn

    def _roll(self, seconds: float) -> None:
        pressed = self.controller.pins.pressed
        if self._pull_s > 0:
            self._pull_s -= seconds
            self._go(self._pull_way * _PULL_METRES_A_SECOND * seconds, 0.0)
            if self._pull_s <= 0:
                pressed.discard("bumper")
            return
        speed, turn = self.deflection()
        metres = speed * TOP_METRES_A_SECOND * seconds
        if self._go(metres, turn * TOP_TURN_A_SECOND * seconds):
            self.metres += abs(metres)
        else:
            self.collisions += 1
            self._pull_s, self._pull_way = _PULL_SECONDS, -math.copysign(1, metres)
            pressed.add("bumper")

    def _go(self, metres: float, turn: float) -> bool:
        pose = self.pose.moved(metres, turn)
        if metres and self._clearance(pose.x, pose.y) < RADIUS_METRES:
            return False
        self.pose = pose
        return True
