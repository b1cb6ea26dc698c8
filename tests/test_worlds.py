"""The geometry of the training worlds."""

import itertools
import json
import math

import numpy as np
import pytest
from scipy import ndimage

from mubridge.emulator.chair import RADIUS_METRES
from mubridge_host.station.worlds import (
    CHECKPOINT_RADIUS,
    COURSES,
    GRID_METRES,
    NAMES,
    world,
)
from mubridge_host.station.worlds.geometry import Footprints, Thing

courses = pytest.mark.parametrize("name", COURSES)


def legs(course):
    """The length and the heading in degrees of each."""
    return [
        (math.dist(a, b), math.degrees(math.atan2(b[0] - a[0], b[1] - a[1])))
        for a, b in itertools.pairwise(course.route)
    ]


def test_clearance_is_the_distance_to_a_turned_footprint():
    north_east = math.pi / 4
    box = Footprints([Thing("table", 1, 1, 1, 4, north_east)])
    log = Footprints([Thing("log", 1, 1, 1, 4, north_east, rounded=True)])
    for footprint in (box, log):
        assert footprint.clearance(4, 4) == pytest.approx(math.hypot(3, 3) - 2)
        assert footprint.clearance(2, 0) == pytest.approx(math.hypot(1, 1) - 0.5)
        assert footprint.clearance(2, 2) == 0
    off_a_corner = (1 + 3 * math.sqrt(2), 1)  # 3 across it, and 3 along it
    assert box.clearance(*off_a_corner) == pytest.approx(math.hypot(2.5, 1))
    assert log.clearance(*off_a_corner) == pytest.approx(math.hypot(3, 1.5) - 0.5)


@courses
def test_a_perfect_rider_needs_few_whole_steps_and_both_turns(name):
    lengths, headings = np.array(legs(world(name))).T
    turns = np.diff(headings) / 30
    steps = np.array([*lengths, *np.abs(turns)])
    assert steps == pytest.approx(np.rint(steps))
    assert 14 <= round(steps.sum()) <= 17
    assert sorted(np.sign(turns)) == [-1, 1]
    assert world(name).start == (*world(name).route[0], math.radians(headings[0]))
    assert world(name).checkpoints[-1] == world(name).route[-1]


@pytest.mark.parametrize(("name", "half_width"), [("forest", 0.95), ("indoor", 0.5)])
def test_the_route_is_clear(name, half_width):
    course = world(name)
    points = np.concatenate([np.linspace(a, b, 200) for a, b in itertools.pairwise(course.route)])
    assert min(course.clearance(x, y) for x, y in points) == pytest.approx(half_width, abs=0.12)


def test_the_route_passes_two_doorways_a_metre_wide():
    flat = world("indoor")
    points = np.concatenate([np.linspace(a, b, 400) for a, b in itertools.pairwise(flat.route)])
    room = np.array([flat.clearance(x, y) for x, y in points])
    narrows, count = ndimage.label(room < 0.55)
    assert count == 2
    assert ndimage.minimum(room, narrows, [1, 2]) == pytest.approx([0.5, 0.5])


@courses
def test_a_course_is_enclosed_and_has_no_short_cut(name):
    course, cell = world(name), 0.08
    (west, south), (east, north) = np.min(course.route, 0) - 4, np.max(course.route, 0) + 4
    xs, ys = np.meshgrid(np.arange(west, east, cell), np.arange(south, north, cell))
    # Slimmer than the chair by a cell, so that no gap can hide between the samples.
    regions, _ = ndimage.label(np.vectorize(course.clearance)(xs, ys) > RADIUS_METRES - cell)

    def near(point, radius):
        return np.hypot(xs - point[0], ys - point[1]) < radius

    reached = regions == regions[near(course.start, cell)][0]
    assert not reached[[0, -1]].any() and not reached[:, [0, -1]].any()
    for checkpoint in course.checkpoints:
        # In one piece: it cannot be touched from behind a wall.
        assert ndimage.label(reached & near(checkpoint, CHECKPOINT_RADIUS))[1] == 1


def test_the_grid_repeats_and_every_path_is_open():
    grid = world("grid")
    assert grid.period % GRID_METRES == 0
    assert grid.start == (0, 0, 0)
    for x, y in np.random.default_rng(0).uniform(0, grid.period, (50, 2)):
        far = (x - 37 * grid.period, y + 11 * grid.period)
        assert grid.clearance(*far) == pytest.approx(grid.clearance(x, y))
    for line, along in itertools.product(range(-24, 24, GRID_METRES), np.arange(-24, 24, 0.25)):
        assert 0.65 < grid.clearance(line, along) < GRID_METRES
        assert 0.65 < grid.clearance(along, line) < GRID_METRES


@pytest.mark.parametrize("name", NAMES)
def test_the_scenery_has_the_solids_of_the_physics_and_never_changes(name):
    scenery = json.loads(json.dumps(world(name).scenery()))
    drawn = Footprints([Thing(**solid) for solid in scenery["solids"]], scenery["period"])
    for x, y in np.random.default_rng(0).uniform(-5, 10, (50, 2)):
        assert drawn.clearance(x, y) == world(name).clearance(x, y)
    assert world.__wrapped__(name).scenery() == world(name).scenery()
