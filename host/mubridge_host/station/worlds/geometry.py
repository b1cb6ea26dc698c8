"""What stands where. The physics and the renderer read the same footprints."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from mubridge.emulator.chair import RADIUS_METRES

CHECKPOINT_RADIUS = 0.9

Point = tuple[float, float]


@dataclass(frozen=True)
class Thing:
    """Its footprint is centred on (x, y), and `depth` lies along the heading that it faces."""

    kind: str  # names its model in web/static/scene/
    x: float
    y: float
    width: float
    depth: float
    heading: float = 0.0
    rounded: bool = False  # a circle or a capsule, not a rectangle


class Footprints:
    """Each is a rectangle grown by a radius, so one formula serves boxes, circles and capsules."""

    def __init__(self, things: Sequence[Thing], period: float | None = None) -> None:
        self._period = period
        self._centres = np.array([complex(thing.x, thing.y) for thing in things])
        self._to_own_axes = np.exp(1j * np.array([thing.heading for thing in things]))
        halves = np.array([(thing.width, thing.depth) for thing in things]) / 2
        self._radii = halves.min(axis=1) * [thing.rounded for thing in things]
        self._cores = (halves - self._radii[:, None]).ravel()

    def clearance(self, x: float, y: float) -> float:
        offsets = complex(x, y) - self._centres
        if self._period:
            pairs = offsets.view(float)
            pairs -= self._period * np.rint(pairs / self._period)
        beyond = np.abs((offsets * self._to_own_axes).view(float)) - self._cores
        distances = np.abs(np.maximum(beyond, 0.0).view(complex)) - self._radii
        return max(float(distances.min()), 0.0)


class World:
    def __init__(
        self,
        setting: str,
        solids: Sequence[Thing],
        trimmings: Sequence[Thing],
        route: Sequence[Point] = ((0.0, 0.0),),
        period: float | None = None,
    ) -> None:
        """Trimmings lie flat or hang out of the way. With a period, all repeats in x and in y."""
        self.setting, self.period = setting, period
        self.solids, self.trimmings = tuple(solids), tuple(trimmings)
        self.route = tuple(route)
        self.start = (*self.route[0], 0.0)
        self.checkpoints = self.route[1:]
        self._footprints = Footprints(solids, period)

    def clearance(self, x: float, y: float) -> float:
        """The distance to the nearest solid, which is 0 inside one."""
        return self._footprints.clearance(x, y)

    def scenery(self) -> dict[str, Any]:
        return {
            "setting": self.setting,
            "period": self.period,
            "route": self.route,
            "checkpoints": self.checkpoints,
            "chair_radius": RADIUS_METRES,
            "solids": [asdict(thing) for thing in self.solids],
            "trimmings": [asdict(thing) for thing in self.trimmings],
        }
