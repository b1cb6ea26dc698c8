"""Keeps a fault that lasts for days from filling the log."""

import math
import sys
import time
from collections.abc import Callable
from io import TextIOBase

REPEAT_SECONDS = 3600


class Log(TextIOBase):
    """Stands in for stderr, which it passes on unless `muted`."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._stream, self._clock = sys.stderr, clock
        self._said_at: dict[str, float] = {}
        self.muted = False

    def write(self, text: str) -> int:
        return len(text) if self.muted else self._stream.write(text)

    def flush(self) -> None:
        self._stream.flush()

    def say(self, text: str) -> None:
        """Even when muted, but the same words only once an hour."""
        now = self._clock()
        if now - self._said_at.get(text, -math.inf) > REPEAT_SECONDS:
            self._said_at[text] = now
            print(text, file=self._stream, flush=True)

    def forget(self) -> None:
        """After a spell of good health, the same fault is news again."""
        self._said_at.clear()
