"""How many samples a board's packet counter shows to be missing."""

from collections.abc import Iterator

import numpy as np

_BYTE = 256


def _cycles(counts: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Each way that boards count, as every row's place in a cycle, and that cycle's length."""
    yield counts, _BYTE  # Cyton
    yield counts // 2, _BYTE // 2  # with a Daisy, two packets make a sample
    yield counts, 201  # Ganglion, before the GUI's version 5
    # Since then, both samples of a Ganglion's packet have its number, which is 100 more without
    # the accelerometer. Firmware 2 starts each cycle with a packet 0 of one sample.
    second = np.diff(counts, prepend=-1) == 0
    yield 2 * (counts % 100) + second, 200
    yield np.where(counts, 2 * ((counts - 1) % 100) + 1 + second, 0), 201
    yield counts, int(counts.max()) + 1


def lost_before(counters: np.ndarray) -> np.ndarray | None:
    """For each row but the first, or None if the column does not count."""
    if len(counters) < 2 or not np.all((counters >= 0) & (counters < 2**40) & (counters % 1 == 0)):
        return None
    best, fewest = None, len(counters) / 2
    for places, cycle in _cycles(counters.astype(np.int64)):
        steps = np.diff(places) % cycle
        if cycle > 2 and (uneven := np.count_nonzero(steps != 1)) < fewest:
            best, fewest = (steps, cycle), uneven
        if not fewest:
            break
    if best is None:
        return None
    steps, cycle = best
    # One garbled number between two good ones is no loss; nor is a packet that came twice.
    garbled = np.flatnonzero(steps[:-1] + steps[1:] == cycle + 2)
    steps[garbled] = steps[garbled + 1] = 1
    if cycle > _BYTE:  # a running number that starts again
        steps[np.diff(counters) < 0] = 1
    return np.maximum(steps - 1, 0)
