"""Whole runs of one simulated person's EEG. The model is plausible, not validated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter1d

from mubridge import electrodes

CHANNELS = (
    "Fp1", "Fp2", "F7", "F5", "F3", "F1", "Fz", "F2", "F4", "F6", "F8", "FC3", "FCz", "FC4", "T7",
    "C5", "C3", "C1", "Cz", "C2", "C4", "C6", "T8", "TP9", "CP3", "CPz", "CP4", "TP10", "P5", "P3",
    "P1", "Pz", "P2", "P4", "P6", "O1", "O2",
)  # fmt: skip
#: Sources, named for the hand or the side of the view that they serve.
PLACES = {
    "left": (2, 0), "right": (-2, 0), "feet": (0, 0), "left view": (2, -3), "right view": (-2, -3),
}  # fmt: skip
ALPHA, BETA, SLOW = "alpha", "beta", "slow"
_CORTEX = [(x, y) for x in (-4, -2, 0, 2, 4) for y in (-3, -1, 1, 3)]
_POINTS = np.array([electrodes.position(name) for name in CHANNELS])
_RISE_SECONDS, _KNEE_HZ, _WAXING_SECONDS, _WAXING_DB = 0.1, 30, 0.5, 3


@dataclass(frozen=True)
class Change:
    """Of a source's rhythm in dB, or of its slow potential in microvolts."""

    place: str
    kind: str
    start_s: float
    end_s: float
    size: float


def _lead(places: Sequence[tuple[int, int]], width: float) -> np.ndarray:
    """(channels, places): 1 straight above each source."""
    squares = np.square(_POINTS[:, None] - np.array(places)).sum(axis=2)
    return np.exp(-squares / (2 * width**2)).astype(np.float32)


class SimulatedHead:
    def __init__(self, chance: np.random.Generator, rate_hz: int) -> None:
        self._chance, self._rate_hz = chance, rate_hz
        self._peaks_hz = {
            ALPHA: (chance.uniform(9.5, 11.5), 1.2),
            BETA: (chance.uniform(19, 23), 3),
        }
        self._gain = chance.uniform(0.8, 1.25)

    def brain(self, length: int, changes: Sequence[Change] = ()) -> np.ndarray:
        """(channels, length) microvolts."""
        hertz = fft.rfftfreq(fft.next_fast_len(length, True), 1 / self._rate_hz)
        pink = (hertz > 0) / np.sqrt(np.maximum(hertz, 0.5) * (1 + (hertz / _KNEE_HZ) ** 4))
        cortex = self._noise(pink, len(_CORTEX), length) * self._waxing(len(_CORTEX), length)
        samples = 5 * _lead(_CORTEX, 1.6) @ cortex
        samples += 2 * self._noise(pink, len(CHANNELS), length)
        for kind, microvolts in ((ALPHA, 7), (BETA, 4)):
            centre, width = self._peaks_hz[kind]
            rhythms = self._noise(
                np.exp(-(((hertz - centre) / width) ** 2) / 2), len(PLACES), length
            )
            rhythms *= self._waxing(len(PLACES), length) * 10 ** (
                self._course(kind, changes, length) / 20
            )
            samples += microvolts * _lead([*PLACES.values()], 1.2) @ rhythms
        return self._gain * samples + _lead([*PLACES.values()], 1.2) @ self._course(
            SLOW, changes, length
        )

    def artefacts(self, length: int) -> np.ndarray:
        """Blinks, glances, heartbeats and the amplifier's noise, all at random times."""
        chance, rate_hz = self._chance, self._rate_hz
        blinks, beats, glances = np.zeros((3, length), np.float32)
        blinks[chance.integers(length, size=length // (5 * rate_hz))] = 1
        times = np.cumsum(chance.normal(0.85, 0.03, 2 * length // rate_hz) * rate_hz).astype(int)
        beats[times[times < length]] = 1
        moments = np.sort(chance.choice(length, length // (3 * rate_hz), replace=False))
        glances[moments] = np.diff(chance.uniform(-1, 1, len(moments)), prepend=0)
        sources = [
            self._pulses(blinks, 0.06),
            gaussian_filter1d(glances.cumsum(), 2),
            self._pulses(beats, 0.012),
        ]
        leads = [
            200 * _lead([(0, 5)], 2.5)[:, 0],
            _lead([(-4, 4), (4, 4)], 2.5) @ [-60, 60],
            _POINTS @ [-4, -1],
        ]
        noise = chance.standard_normal((len(CHANNELS), length), np.float32)
        return np.array(leads, np.float32).T @ np.array(sources) + 1.5 * noise

    def _waxing(self, count: int, length: int) -> np.ndarray:
        """Sources come in bursts, as real ones do, and as ICA needs."""
        step = round(_WAXING_SECONDS * self._rate_hz)
        knots = self._chance.standard_normal((count, length // step + 2, 1), np.float32)
        gains, share = 10 ** (_WAXING_DB * knots / 20), np.arange(step, dtype=np.float32) / step
        return (gains[:, :-1] * (1 - share) + gains[:, 1:] * share).reshape(count, -1)[:, :length]

    def _pulses(self, impulses: np.ndarray, width_s: float) -> np.ndarray:
        width = width_s * self._rate_hz
        return gaussian_filter1d(impulses, width) * np.float32(width * np.sqrt(2 * np.pi))

    def _noise(self, amplitudes: np.ndarray, count: int, length: int) -> np.ndarray:
        parts = self._chance.standard_normal((count, 2 * len(amplitudes)), np.float32)
        noise = np.asarray(fft.irfft(parts.view(np.complex64) * amplitudes.astype(np.float32)))
        return noise[:, :length] / noise.std()

    def _course(self, kind: str, changes: Sequence[Change], length: int) -> np.ndarray:
        course = np.zeros((len(PLACES), length), np.float32)
        for change in (change for change in changes if change.kind == kind):
            span = slice(round(change.start_s * self._rate_hz), round(change.end_s * self._rate_hz))
            course[[*PLACES].index(change.place), span] += change.size
        return gaussian_filter1d(course, _RISE_SECONDS * self._rate_hz)
