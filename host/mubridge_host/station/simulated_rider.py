"""What a simulated person does in the forest, the check and the chair. They see only the view."""

import heapq
import math
from collections.abc import Mapping
from functools import lru_cache
from itertools import count
from typing import Any

from mubridge.driving import moves
from mubridge.driving.moves import FORWARD, LEFT, REVERSE, RIGHT
from mubridge.emulator.chair import RADIUS_METRES, Pose
from mubridge_host.station.worlds import CHECKPOINT_RADIUS, world

_STEPS = {FORWARD: (1.0, 0.0), LEFT: (0.0, -math.pi / 6), RIGHT: (0.0, math.pi / 6)}
_STEPS[REVERSE] = (-0.3, 0.0)
_ONWARD = (moves.WAKE, moves.UNLOCK, moves.CONFIRM, moves.CARRY_ON, "check")
_MARGIN_METRES, _STRIDES, _MOST_POSES, _GREED = 0.04, 8, 2000, 2.0


def imagery(name: str) -> str:
    """The simulated user's intent for a class, or for a way that the view moves."""
    return {LEFT: "left", RIGHT: "right", REVERSE: "feet", moves.TURN: "right"}.get(name, "feet")


def wanted_class(view: Mapping[str, Any]) -> str | None:
    """The class whose effort leads on, if one is on offer. With no course, that is forward."""
    actions = {action: name for name, action in reversed(view["prompt"]["choices"])}
    if onward := [action for action in _ONWARD if action in actions]:
        return actions[onward[0]]
    if not actions:
        return None
    scene, move = view.get("scene"), FORWARD
    if scene and scene["checkpoint"] is not None:
        move = next_move(scene["world"], Pose(*scene["pose"]), scene["checkpoint"])
    return actions.get(move) or actions.get(moves.TURN)


@lru_cache(maxsize=1)
def next_move(course: str, start: Pose, checkpoint: int) -> str:
    """The first of a short run of moves past the next two checkpoints, by a greedy A* search."""
    place, order = world(course), count()
    goals = place.checkpoints[checkpoint : checkpoint + 2]
    room = min(RADIUS_METRES + _MARGIN_METRES, place.clearance(start.x, start.y))
    waiting, seen = [(0.0, next(order), 0, start, 0, "")], set()
    while waiting and len(seen) < _MOST_POSES:
        *_, cost, pose, passed, first = heapq.heappop(waiting)
        if passed == len(goals):
            return first
        key = round(pose.x, 1), round(pose.y, 1), round(math.degrees(pose.heading)) % 360, passed
        if key in seen:
            continue
        seen.add(key)
        for move, (metres, turn) in _STEPS.items():
            path = [pose.moved(metres * (n + 1) / _STRIDES, turn) for n in range(_STRIDES)]
            if metres and any(place.clearance(x, y) < room for x, y, _ in path):
                continue
            end = path[-1]
            now = passed + (math.dist(end[:2], goals[passed]) < 0.7 * CHECKPOINT_RADIUS)
            points = [end[:2], *goals[now:]]
            left = _GREED * sum(map(math.dist, points, points[1:]))
            price = cost + 1 + (move == REVERSE)
            heapq.heappush(waiting, (price + left, next(order), price, end, now, first or move))
    return LEFT
