"""How much evidence an attempt needs, as the session goes on."""

import math

from mubridge_host.station.live.intent import log_odds

LEVELS = range(-3, 4)
HITS_TO_HARDEN, MISSES_TO_EASE = 3, 2
_STEP = 1.25  # in the threshold's log odds


class Difficulty:
    def __init__(self, trained_threshold: float) -> None:
        self._trained = log_odds(trained_threshold)
        self.level = 0
        self.run = 0  #: of hits, or below zero of misses
        self._fires_by_chance = False

    @property
    def threshold(self) -> float:
        shift = (_STEP**self.level - 1) * max(self._trained, 1.0)
        return 1 / (1 + math.exp(-self._trained - shift))

    def cue(self, hit: bool) -> None:
        self.run = max(self.run, 0) + 1 if hit else min(self.run, 0) - 1
        if hit and self.run % HITS_TO_HARDEN == 0:
            self._step(1)
        elif not hit and self.run % MISSES_TO_EASE == 0 and not self._fires_by_chance:
            self._step(-1)

    def catch(self, fired: bool) -> None:
        """Easing must not turn chance into success."""
        self._fires_by_chance = fired
        self._step(fired)

    def _step(self, change: int) -> None:
        if self.level + change in LEVELS:
            self.level += change
