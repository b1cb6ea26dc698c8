"""The indoor course: from the bedroom, through the living room, to the kitchen table."""

import math

from mubridge_host.station.worlds.geometry import Point, Thing, World

DOORWAY_WIDTH = 1.0
_WALL = 0.12
_NORTH, _EAST, _SOUTH, _WEST = (quarter * math.pi / 2 for quarter in range(4))
_ROUTE = ((0.0, 0.0), (0.0, 3.0), (3.0, 3.0), (3.0, 7.0))


class _Room:
    """Its bounds are the middles of its walls. It has the inner half of each, in its own paint."""

    def __init__(self, kind: str, south_west: Point, north_east: Point) -> None:
        (west, south), (east, north) = south_west, north_east
        self.floor = Thing(kind, (west + east) / 2, (south + north) / 2, east - west, north - south)
        # By the way that each wall faces: where it stands, and where it begins and ends.
        self._walls = {
            _NORTH: (south, west, east),
            _EAST: (west, south, north),
            _SOUTH: (north, west, east),
            _WEST: (east, south, north),
        }

    def against(
        self, facing: float, kind: str, along: float, width: float, depth: float = 0.03
    ) -> Thing:
        """With its back to the wall that faces that way."""
        return self._placed(facing, kind, along, width, depth, _WALL / 2)

    def _placed(
        self, facing: float, kind: str, along: float, width: float, depth: float, gap: float = 0.0
    ) -> Thing:
        inward = 1 if facing in (_NORTH, _EAST) else -1
        across = self._walls[facing][0] + inward * (gap + depth / 2)
        x, y = (along, across) if facing in (_NORTH, _SOUTH) else (across, along)
        return Thing(kind, x, y, width, depth, facing)

    def shell(self, doorways: dict[float, float]) -> tuple[list[Thing], list[Thing]]:
        """The walls; then the floor, and what frames each doorway."""
        walls, trimmings = [], [self.floor]
        for facing, (_, start, end) in self._walls.items():
            spans = [(start, end)]
            if (door := doorways.get(facing)) is not None:
                spans = [(start, door - DOORWAY_WIDTH / 2), (door + DOORWAY_WIDTH / 2, end)]
                trimmings.append(self._placed(facing, "doorway", door, DOORWAY_WIDTH, _WALL / 2))
            walls += [self._placed(facing, "wall", (a + b) / 2, b - a, _WALL / 2) for a, b in spans]
        return walls, trimmings


def flat() -> World:
    bedroom = _Room("bedroom", (-2.9, -1.9), (1.9, 1.7))
    lounge = _Room("lounge", (-2.4, 1.7), (5.2, 5.0))
    kitchen = _Room("kitchen", (0.9, 5.0), (5.2, 9.6))
    solids = [
        bedroom.against(_EAST, "bed", -0.3, 1.4, 2.0),
        bedroom.against(_EAST, "bedside", 0.7, 0.45, 0.4),
        bedroom.against(_SOUTH, "drawers", -1.3, 0.9, 0.42),
        bedroom.against(_WEST, "wardrobe", -0.7, 1.3, 0.55),
        Thing("plant", 1.1, 1.3, 0.45, 0.45, rounded=True),
        lounge.against(_SOUTH, "sofa", -0.1, 2.0, 0.85),
        Thing("lamp", -1.3, 4.6, 0.4, 0.4, rounded=True),
        lounge.against(_SOUTH, "bookcase", 1.65, 1.0, 0.3),
        lounge.against(_EAST, "fireplace", 3.2, 1.3, 0.35),
        lounge.against(_NORTH, "television", 2.2, 1.4, 0.38),
        lounge.against(_WEST, "armchair", 2.55, 0.9, 0.85),
        Thing("side_table", 4.8, 3.45, 0.5, 0.5, rounded=True),
        Thing("plant", 4.75, 4.5, 0.55, 0.55, rounded=True),
        lounge.against(_SOUTH, "drawers", 4.05, 0.7, 0.35),
        kitchen.against(_EAST, "counter", 8.24, 2.6, 0.6),
        kitchen.against(_EAST, "fridge", 6.6, 0.66, 0.62),
        kitchen.against(_WEST, "bookcase", 7.3, 1.1, 0.3),
        Thing("table", 3.1, 8.4, 1.3, 0.85, _SOUTH),
        Thing("chair", 3.1, 9.1, 0.44, 0.44, _SOUTH),
        Thing("chair", 4.05, 8.4, 0.44, 0.44, _WEST),
        Thing("plant", 4.75, 9.15, 0.55, 0.55, rounded=True),
    ]
    trimmings = [
        bedroom.against(_NORTH, "window", -0.3, 1.6),
        bedroom.against(_EAST, "picture", -0.3, 1.0),
        bedroom.against(_SOUTH, "picture", -1.3, 0.6),
        bedroom.against(_SOUTH, "clock", 1.1, 0.32),
        lounge.against(_SOUTH, "picture", -0.1, 1.1),
        lounge.against(_SOUTH, "picture", 4.05, 0.55),
        lounge.against(_EAST, "clock", 3.2, 0.4),
        lounge.against(_WEST, "window", 3.3, 1.7),
        lounge.against(_NORTH, "picture", 3.9, 0.7),
        kitchen.against(_SOUTH, "window", 3.1, 1.8),
        kitchen.against(_WEST, "clock", 8.5, 0.36),
        kitchen.against(_NORTH, "picture", 4.3, 0.7),
        Thing("rug", 0.0, -0.2, 1.2, 2.0),
        Thing("rug", 1.4, 3.1, 3.6, 1.5),
        Thing("pendant", 0.0, -0.3, 0.4, 0.4),
        Thing("pendant", 1.8, 3.3, 0.45, 0.45),
        Thing("pendant", 3.1, 8.4, 0.45, 0.45),
    ]
    (first_door, _), (second_door, _) = _ROUTE[0], _ROUTE[-1]
    for walls, fittings in (
        bedroom.shell({_SOUTH: first_door}),
        lounge.shell({_NORTH: first_door, _SOUTH: second_door}),
        kitchen.shell({_NORTH: second_door}),
    ):
        solids += walls
        trimmings += fittings
    return World("indoors", solids, trimmings, _ROUTE)
