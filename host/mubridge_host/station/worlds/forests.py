"""The endless grid of paths for calibration, and the forest course."""

import itertools
import math
from collections.abc import Iterator, Sequence
from random import Random

from mubridge_host.station.worlds.geometry import Footprints, Point, Thing, World

GRID_METRES = 4
_PLOTS = 5  # along each side of the patch that repeats
_GRID_PATH_WIDTH = 1.3
_COURSE_WIDTH = 2.1
_LEGS = ((4, 0), (3, -60), (4, 0))  # metres, and heading in degrees
_WOOD_DEPTH = 13  # round the course; beyond it the renderer paints distant trees
_TRUNKS = {"oak": (0.34, 0.5), "pine": (0.24, 0.36), "birch": (0.16, 0.22), "maple": (0.24, 0.32)}
_SIZES = {**_TRUNKS, "bush": (0.6, 0.95), "rock": (0.4, 0.75), "stump": (0.32, 0.42)}
_TREES = ("oak", "oak", "pine", "pine", "pine", "birch", "birch", "birch", "maple")
_BORDER = ("log", "bush", "rock", "birch", "log", "rock", "bush", "oak", "stump", "bush", "rock")
_LOG_WIDTH, _LOG_LENGTH = 0.3, 1.3


# Of a Random's methods, only random() and so uniform() keep their sequence in every Python.
def _pick(kinds: Sequence[str], chance: Random) -> str:
    return kinds[int(chance.random() * len(kinds))]


def _plant(kind: str, x: float, y: float, chance: Random) -> Thing:
    size = chance.uniform(*_SIZES[kind])
    return Thing(kind, x, y, size, size, chance.uniform(0, math.tau), rounded=True)


def _path(start: Point, end: Point, width: float) -> Thing:
    (x, y), (to_x, to_y) = start, end
    length, heading = math.dist(start, end), math.atan2(to_x - x, to_y - y)
    return Thing("path", (x + to_x) / 2, (y + to_y) / 2, width, length + width, heading, True)


def grid() -> World:
    chance, period = Random(3), _PLOTS * GRID_METRES
    lines = range(0, period, GRID_METRES)
    solids = []
    for west, south in itertools.product(lines, lines):
        around = chance.uniform(0, math.tau)
        kinds = (_TREES, ("bush",), ("rock", "bush", "stump", "birch"))
        for third, choices in enumerate(kinds):
            angle, out = around + third * math.tau / 3, chance.uniform(0.5, 0.85)
            x = west + GRID_METRES / 2 + out * math.sin(angle)
            y = south + GRID_METRES / 2 + out * math.cos(angle)
            solids.append(_plant(_pick(choices, chance), x, y, chance))
    paths = [_path((line, 0), (line, period), _GRID_PATH_WIDTH) for line in lines]
    paths += [_path((0, line), (period, line), _GRID_PATH_WIDTH) for line in lines]
    return World("forest", solids, paths, period=period)


def forest_course() -> World:
    route = [(0.0, 0.0)]
    for metres, degrees in _LEGS:
        (x, y), heading = route[-1], math.radians(degrees)
        route.append((x + metres * math.sin(heading), y + metres * math.cos(heading)))
    paths = [_path(start, end, _COURSE_WIDTH) for start, end in itertools.pairwise(route)]
    chance, trodden = Random(5), Footprints(paths)
    solids = [*_border(trodden, chance), *_wood(trodden, chance)]
    return World("forest", solids, paths, route)


def _outward(trodden: Footprints, at: complex) -> complex:
    """The unit vector that leads away from the path."""
    here = trodden.clearance(at.real, at.imag)
    east = trodden.clearance(at.real + 1e-4, at.imag) - here
    north = trodden.clearance(at.real, at.imag + 1e-4) - here
    return complex(east, north) / math.hypot(east, north)


def _outline(trodden: Footprints, margin: float, step: float) -> list[complex]:
    """Once round the path, `margin` outside it, from behind the start."""
    points = [complex(0, -_COURSE_WIDTH / 2 - margin)]
    while len(points) < 3 or abs(points[-1] - points[0]) > step:
        at = points[-1] + 1j * step * _outward(trodden, points[-1])
        points.append(at + (margin - trodden.clearance(at.real, at.imag)) * _outward(trodden, at))
    return points


def _border(trodden: Footprints, chance: Random) -> Iterator[Thing]:
    """Logs, rocks, bushes and trunks, with no gap that a chair could pass."""
    step = 0.05
    outline, kinds, first = _outline(trodden, 0.4, step), itertools.cycle(_BORDER), 0
    while first < len(outline):
        kind = next(kinds)
        length = _LOG_LENGTH if kind == "log" else chance.uniform(*_SIZES[kind])
        last = first + round(length / step)
        start, end = outline[first], outline[last % len(outline)]
        middle, along = (start + end) / 2, end - start
        width = _LOG_WIDTH if kind == "log" else length
        heading = math.atan2(along.real, along.imag)
        yield Thing(kind, middle.real, middle.imag, width, length, heading, rounded=True)
        first = last + round(chance.uniform(0.05, 0.25) / step)


def _wood(trodden: Footprints, chance: Random) -> Iterator[Thing]:
    """A jittered lattice, so that nothing overlaps."""
    spacing = 2.6
    for column, row in itertools.product(range(-7, 7), range(-6, 10)):
        x = spacing * (column + chance.uniform(-0.32, 0.32))
        y = spacing * (row + chance.uniform(-0.32, 0.32))
        if 1.4 < trodden.clearance(x, y) < _WOOD_DEPTH:
            yield _plant(_pick((*_TREES, "bush", "bush", "bush", "rock"), chance), x, y, chance)
