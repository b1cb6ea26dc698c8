"""Wavelet denoising of the trailing window, by BayesShrink's soft thresholds."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mubridge.fixed_point import FixedPoint

_MEDIAN_OF_NOISE = 0.6745  # the median size of Gaussian noise, in standard deviations
_NO_SIGNAL = 1e-12
MOST_TAPS, MOST_LEVELS, MOST_SAMPLES = 128, 8, 2000


@dataclass(frozen=True, eq=False)
class Wavelet:
    low_pass: tuple[float, ...]  #: an orthogonal wavelet's decomposition filter
    levels: int
    #: (channels, components): the model's spatial matrix. Denoising is not linear, and comes first.
    spatial: FixedPoint

    def __post_init__(self) -> None:
        taps = np.array(self.low_pass)
        if len(taps) not in range(2, MOST_TAPS + 1, 2) or not math.isclose(taps @ taps, 1):
            raise ValueError("its wavelet is not an orthogonal one")
        if self.levels not in range(1, MOST_LEVELS + 1):
            raise ValueError(f"its wavelet must have 1 to {MOST_LEVELS} levels")

    def to_json(self) -> dict[str, Any]:
        return {"low_pass": self.low_pass, "levels": self.levels, "spatial": self.spatial.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Wavelet":
        taps = tuple(map(float, stored["low_pass"]))
        return cls(taps, stored["levels"], FixedPoint.from_json(stored["spatial"]))


def threshold(power: np.ndarray, median: np.ndarray) -> np.ndarray:
    """BayesShrink's, from a level's mean square and the median size of the finest details."""
    noise = np.square(median / _MEDIAN_OF_NOISE)
    return noise / np.sqrt(np.maximum(power - noise, _NO_SIGNAL))


def _one_level(taps: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """One filter's analysis matrix, for a signal mirrored at its ends, and its synthesis."""
    margin = len(taps) - 1
    padded = np.zeros(((size + margin) // 2, size + 2 * margin))
    for index, row in enumerate(padded):
        row[2 * index + 1 : 2 * index + 1 + len(taps)] = taps[::-1]
    mirror = np.pad(np.eye(size), ((margin, margin), (0, 0)), "symmetric")
    return padded @ mirror, padded[:, margin:-margin].T


class Denoiser:
    """The transform is linear, so it is two matrices. Only the details need them."""

    def __init__(self, wavelet: Wavelet, samples: int) -> None:
        if samples > MOST_SAMPLES:
            raise ValueError(f"its wavelet's window is over {MOST_SAMPLES} samples")
        low = np.array(wavelet.low_pass)
        high = low[::-1] * (-1) ** np.arange(len(low))
        down = up = np.eye(samples)
        analyses, syntheses = [], []
        for _ in range(wavelet.levels):
            (to_detail, from_detail), (to_slow, from_slow) = (
                _one_level(taps, len(down)) for taps in (high, low)
            )
            analyses.append(to_detail @ down)
            syntheses.append(up @ from_detail)
            down, up = to_slow @ down, up @ from_slow
        self._analysis = np.vstack(analyses).astype(np.float32)
        self._synthesis = np.hstack(syntheses).astype(np.float32)
        self._finest = len(analyses[0])
        self._middle = (self._finest - 1) // 2, self._finest // 2
        self._sizes = [len(each) for each in analyses]
        means = np.diag(np.divide(1, self._sizes)).repeat(self._sizes, axis=1)
        self._means = means.astype(np.float32)

    def __call__(self, window: np.ndarray) -> np.ndarray:
        """(samples, channels) in and out. The soft threshold takes away the clipped details."""
        details = self._analysis @ window
        sizes = np.sort(np.abs(details[: self._finest]), axis=0)
        median = (sizes[self._middle[0]] + sizes[self._middle[1]]) / 2
        limit = threshold(self._means @ np.square(details), median).repeat(self._sizes, axis=0)
        np.minimum(details, limit, out=details)
        return window - self._synthesis @ np.maximum(details, -limit, out=details)
