"""The newest window of a signal that comes a hop at a time."""

from collections.abc import Callable
from itertools import cycle

import numpy as np


def sliding_window(
    size: int, hop: int, channels: int, dtype: type = np.float32
) -> Callable[[np.ndarray], np.ndarray]:
    """Takes (hop, channels), and returns a view of the last (size, channels)."""
    # Each hop is written twice, a window apart, so that the last window is always one slice.
    history = np.zeros((2, size, channels), dtype)
    rows = history.reshape(2 * size, -1)
    slots = cycle(
        [(history[:, n - hop : n], rows[n : n + size]) for n in range(hop, size + 1, hop)]
    )

    def slide(signal: np.ndarray) -> np.ndarray:
        slot, window = next(slots)
        slot[...] = signal
        return window

    return slide
