"""Each study's paradigm, and the effects that are planted in it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mubridge_host.events import Event
from mubridge_host.studies.simulated.head import ALPHA, BETA, SLOW, Change

SIDES = ("left", "right")
_OTHER = dict(zip(SIDES, SIDES[::-1], strict=True))

#: Its class, its markers and its changes, timed from the cue.
Trial = tuple[list[Event], list[Change]]


@dataclass(frozen=True)
class Design:
    #: From a person's own random numbers, their affected side and a task: each class's trial.
    trials: Callable[[np.random.Generator, str, str], Iterator[Trial]]
    tasks: tuple[str, ...]
    repeats: int  #: of each class, in a task's run
    period_s: float
    rate_hz: int
    people: int
    has_patients: bool
    planted: str


def _desynchronise(place: str, start_s: float, end_s: float, decibels: float) -> list[Change]:
    return [Change(place, kind, start_s, end_s, -decibels) for kind in (ALPHA, BETA)]


def _exoskeleton(chance: np.random.Generator, affected: str, task: str) -> Iterator[Trial]:
    passive = task == "passive"
    slow_uv = chance.normal(-6, 1) if passive else chance.normal(0, 6)
    strength, rebound_s = chance.uniform(0.8, 1.2), 2.1 if passive else 2.6
    for side in SIDES:
        decibels = 6 * strength * (0.4 if side == affected else 1)
        changes = [
            *_desynchronise(side, 0.1, 2, decibels),
            *_desynchronise(_OTHER[side], 0.1, 2, decibels / 3),
            Change(side, BETA, rebound_s, rebound_s + 0.8, decibels / 2),
            Change(side, SLOW, 0.2, 2.1, slow_uv),
            Change(_OTHER[side], SLOW, 0.2, 2.1, slow_uv / 2),
        ]
        yield [Event(0, side, 2)], changes


def _ica_wavelet(chance: np.random.Generator, affected: str, task: str) -> Iterator[Trial]:
    decibels = chance.uniform(2, 6)
    for side in SIDES:
        yield [Event(0, side, 4)], _desynchronise(side, 0.3, 4, decibels)


def _navigation(chance: np.random.Generator, affected: str, task: str) -> Iterator[Trial]:
    decibels = 2.5 * chance.uniform(0.8, 1.2)
    for action in ("forward", *SIDES):
        markers = [Event(-3, "standing", 2), Event(-1, f"cue-{action}", 1)]
        markers += [Event(0, f"MI-{action}", 2), Event(2, f"AOMI-{action}", 2)]
        changes = []
        for place in SIDES + ("feet",) * (action == "forward"):
            changes += _desynchronise(place, 0, 2, decibels) + _desynchronise(
                place, 2, 4, 2 * decibels
            )
        for side in SIDES:
            changes += _desynchronise(f"{side} view", 2, 4, 2 * decibels * (action != _OTHER[side]))
        yield markers, changes


EXOSKELETON = Design(
    _exoskeleton, ("voluntary", "passive"), 40, 5.5, 200, 12, True,
    "a slow wave of -6 ± 1 µV at Cc for passive movement and 0 ± 6 µV for voluntary, half of that "
    "at Ci; mu and beta sources 6 dB down at Cc and 2 dB at Ci, and 0.4 of that for an affected "
    "hand; a beta rebound",
)  # fmt: skip
ICA_WAVELET = Design(
    _ica_wavelet, ("imagery",), 22, 8.2, 160, 8, False,
    "mu and beta sources 2 to 6 dB down opposite the imagined hand",
)  # fmt: skip
NAVIGATION = Design(
    _navigation, ("navigation",), 24, 9.0, 200, 8, False,
    "alpha and beta sources 2.5 dB down in MI and 5 dB in AOMI, alike over both hands' cortex, and "
    "at the vertex for forward; in AOMI, the visual cortex too, on the side that sees the turn",
)  # fmt: skip
