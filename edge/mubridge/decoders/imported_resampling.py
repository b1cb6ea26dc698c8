"""A window at the bundle's rate, read again on an imported network's clock."""

import math
from collections.abc import Callable

import numpy as np

_BLOCK = 32  # outputs that share one run of inputs, so that the work grows only with the window
_MARGIN = 12
_BAND_SHARE = 0.42  # of the bundle's rate: above this the front end has left nothing
_RIDGE = 1e-6


def samples_needed(outputs: int, from_hz: float, to_hz: float) -> int:
    return math.ceil((outputs - 1) * from_hz / to_hz - 1e-9) + 1


def window_resampler(
    inputs: int, outputs: int, from_hz: float, to_hz: float
) -> Callable[[np.ndarray], np.ndarray]:
    """Maps (inputs, channels) to (outputs, channels). Both end at the same instant.

    The weights are the least-squares fit to every tone of the band. Unlike a fixed kernel, that
    needs no samples from beyond the window's ends, and so adds no delay.
    """
    if from_hz == to_hz:
        return lambda window: window[-outputs:]
    stride, blocks = from_hz / to_hz, math.ceil(outputs / _BLOCK)
    times = (inputs - 1 + stride * (np.arange(blocks * _BLOCK) - outputs + 1)).reshape(blocks, -1)
    span = min(inputs, math.ceil(_BLOCK * stride) + 2 * _MARGIN)
    starts = np.clip(times[:, :1].astype(int) - _MARGIN, 0, inputs - span)
    tones = np.linspace(0, _BAND_SHARE, 2 * span)
    # Tones past the network's Nyquist frequency fade out, or they would fold into its band.
    gains = np.interp(tones * stride, [0.45, 0.55], [1, 0])

    def waves(at: np.ndarray) -> np.ndarray:
        return np.exp(2j * np.pi * at[..., None] * tones)

    known = waves(np.arange(span)).conj().T / len(tones)
    inverse = np.linalg.inv((waves(np.arange(span)) @ known).real + _RIDGE * np.eye(span))
    weights = np.array(
        [((waves(at) * gains) @ known).real @ inverse for at in times - starts], np.float32
    )
    rows = starts + np.arange(span)
    return lambda window: (weights @ window.take(rows, 0)).reshape(blocks * _BLOCK, -1)[:outputs]
