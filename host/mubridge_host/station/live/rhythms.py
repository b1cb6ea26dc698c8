"""The 8-30 Hz power over each hand's cortex, and what is wrong with the signal."""

import math
from collections import deque

import numpy as np

from mubridge import electrodes
from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.guard.faults import Fault
from mubridge.intake import Intake
from mubridge.sources import Chunk, StreamInfo
from mubridge.timing import HOP_SECONDS, REACTION_SECONDS, hops

PRETRAINED = "builtin:hands-8"
LONGEST_SECONDS, SHORTEST_SECONDS = 2.0, 0.4
_OVER = {"left": ("C4", "C3"), "right": ("C3", "C4")}  # opposite the hand, then on its side
_ADVICE_SECONDS = 2.0
_NOT_ARRIVING = "The EEG is not arriving. Check the board's battery, and bring it nearer the kit."


class Rhythms:
    """Guards the model's channels, or without a model the sensorimotor ones.

    It has an intake of its own: a decoder's mixes the channels, most calibrations have no decoder,
    and this one can wait until the hop's command has gone.
    """

    def __init__(self, info: StreamInfo, bundle: Bundle | None) -> None:
        motor = [name for name in info.channels if electrodes.is_sensorimotor(name)]
        self._channels = list(bundle.channels if bundle else motor)
        if not self._channels:
            raise MubridgeError(
                "No electrode is over the motor cortex, as C3 and C4 are. Correct the montage on "
                "the Kit page."
            )
        filters, unmixed = bundle or Bundle.load(PRETRAINED), np.eye(len(self._channels))
        levels = bundle.quiet_uv if bundle else ()
        self._intake = Intake(
            info, self._channels, filters.biquads.real, unmixed, filters.rate_hz, levels
        )
        self._inputs = info.channels
        self._powers: deque[tuple[float, np.ndarray | None]] = deque(maxlen=hops(30))
        self.clean_s = 0.0
        self._problem = ""

    def push(self, chunk: Chunk) -> None:
        for time_s, signal, clean_hops, fault, channel in self._intake.push(chunk):
            self._powers.append((time_s, (signal * signal).sum(0) if clean_hops else None))
            self.clean_s = clean_hops * HOP_SECONDS
            if fault and not clean_hops:
                self._problem = self._remedy(fault, channel)
        if chunk.stale:
            self.clean_s, self._problem = 0.0, _NOT_ARRIVING

    def _remedy(self, fault: Fault, channel: str | None) -> str:
        if fault is Fault.MUSCLE:
            return "Relax your jaw and neck."
        if not channel:
            return _NOT_ARRIVING
        (index,) = electrodes.pick([channel], self._inputs, "The board")
        return f"Check electrode {index + 1} ({channel}): press it down, and keep its wire still."

    @property
    def advice(self) -> str:
        return self._problem if self.clean_s < _ADVICE_SECONDS else ""

    def change_db(
        self, side: str, rested_until_s: float, onset_s: float, end_s: float
    ) -> dict[str, float]:
        """A trial's `opposite_db` and `same_db`; none unless all of the signal was clean.

        The rest is as long as the trial, or the ratio of two noisy powers would be biased.
        """
        start_s = onset_s + REACTION_SECONDS
        during = [p for at, p in self._powers if start_s < at <= end_s][: hops(LONGEST_SECONDS)]
        before = [p for at, p in self._powers if at <= rested_until_s][-len(during) :]
        clean = [power for power in (*during, *before) if power is not None]
        if len(clean) != 2 * len(during) or len(during) < hops(SHORTEST_SECONDS):
            return {}
        if not set(_OVER[side]) <= set(self._channels):
            return {}
        ratios = np.divide(*np.reshape(clean, (2, len(during), -1)).sum(axis=1))
        opposite, same = (10 * math.log10(ratios[self._channels.index(n)]) for n in _OVER[side])
        return {"opposite_db": opposite, "same_db": same}
