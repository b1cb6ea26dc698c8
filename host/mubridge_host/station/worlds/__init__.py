"""The worlds of wheelchair training, which web/static/scene.js draws.

Lengths are in metres, with x east and y north. A heading is in radians, clockwise from north, so
forward is (sin h, cos h).
"""

from functools import cache

from mubridge_host.station.worlds.flat import flat
from mubridge_host.station.worlds.forests import GRID_METRES, forest_course, grid
from mubridge_host.station.worlds.geometry import CHECKPOINT_RADIUS, World

__all__ = ["CHECKPOINT_RADIUS", "COURSES", "GRID_METRES", "NAMES", "World", "world"]

_BUILDERS = {"grid": grid, "forest": forest_course, "indoor": flat}
NAMES = tuple(_BUILDERS)
COURSES = {"forest": "The forest path", "indoor": "Through the flat"}


@cache
def world(name: str) -> World:
    return _BUILDERS[name]()
