"""Wavelet denoising of the trailing window, by the universal soft threshold."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mubridge.fixed_point import FixedPoint

MEDIAN_OF_NOISE = 0.6745  #: the median size of Gaussian noise, in standard deviations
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
        self._factor = math.sqrt(2 * math.log(samples)) / MEDIAN_OF_NOISE / 2

    def __call__(self, window: np.ndarray) -> np.ndarray:
        """(samples, channels) in and out. The soft threshold takes away the clipped details."""
        details = self._analysis @ window
        sizes = np.sort(np.abs(details[: self._finest]), axis=0)
        threshold = self._factor * (sizes[self._middle[0]] + sizes[self._middle[1]])
        np.minimum(details, threshold, out=details)
        return window - self._synthesis @ np.maximum(details, -threshold, out=details)
