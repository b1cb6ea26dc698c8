"""Coiflet-5 denoising by the universal soft threshold (Donoho and Johnstone, 1994)."""

import math

import numpy as np
import pywt

from mubridge.errors import MubridgeError

WAVELET = "coif5"
_TAPS = 30
_KEPT_BELOW_HZ = 4.0
MEDIAN_OF_NOISE = 0.6745  #: the median size of Gaussian noise, in standard deviations


def levels(samples: int, rate_hz: float) -> int:
    """As deep as the window allows, but no deeper than leaves all below 4 Hz as it is."""
    deepest = min(pywt.dwt_max_level(samples, _TAPS), int(math.log2(rate_hz / _KEPT_BELOW_HZ)) - 1)
    if deepest < 1:
        raise MubridgeError(
            f"Wavelet denoising needs windows of {2 * (_TAPS - 1)} samples or more, at "
            f"{4 * _KEPT_BELOW_HZ:g} Hz or more. Use longer windows."
        )
    return deepest


def denoise(windows: np.ndarray, rate_hz: float) -> np.ndarray:
    """Along the last axis. Each row's noise is judged from its own finest details."""
    samples = windows.shape[-1]
    slow, *details = pywt.wavedec(windows, WAVELET, "symmetric", levels(samples, rate_hz))
    noise = np.median(np.abs(details[-1]), axis=-1, keepdims=True) / MEDIAN_OF_NOISE
    threshold = noise * math.sqrt(2 * math.log(samples))
    for detail in details:
        detail -= np.clip(detail, -threshold, threshold)
    return pywt.waverec([slow, *details], WAVELET, "symmetric")[..., :samples]
