"""From a Ganglion's packet numbers to a counter that rises by one a sample.

Both samples of a packet have its number, which is 100 more without the accelerometer. Firmware 3
counts 0 to 99. Firmware 2 counts 1 to 100, after a packet 0 of one sample.
"""

import numpy as np

from mubridge.sources import RUNNING_COUNTER


class SampleCounter:
    """The board does not say which firmware it has, but only firmware 2 sends 200, or a lone 0."""

    def __init__(self) -> None:
        self._firmware_2 = False
        self._previous: tuple[int, bool] | None = None  # a number, and whether it came second
        self._count = 0

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        counters = []
        for number in map(int, numbers):
            sample = number, self._previous == (number, False)
            if number == 200 or (number and self._previous == (0, False)):
                self._firmware_2 = True
            if self._previous:
                step = self._place(*sample) - self._place(*self._previous)
                self._count += step % (201 if self._firmware_2 else 200)
            self._previous = sample
            counters.append(self._count % RUNNING_COUNTER.modulus)
        return np.array(counters, float)

    def _place(self, number: int, second: bool) -> int:
        """In the cycle."""
        if not self._firmware_2:
            return 2 * (number % 100) + second
        return 2 * ((number - 1) % 100) + 1 + second if number else 0
