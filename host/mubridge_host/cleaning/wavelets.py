"""Coiflet-5 denoising by BayesShrink's soft thresholds (Chang, Yu and Vetterli, 2000)."""

import math

import numpy as np
import pywt

from mubridge.decoders.wavelet import Wavelet, threshold
from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint

WAVELET = "coif5"
_TAPS = 30
_KEPT_BELOW_HZ = 4.0
_BATCH = 256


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
    sizes = np.sort(np.abs(details[-1]))  # several times quicker than np.median
    median = sizes[..., [(sizes.shape[-1] - 1) // 2, sizes.shape[-1] // 2]].mean(-1, keepdims=True)
    for detail in details:
        limit = threshold(np.square(detail).mean(axis=-1, keepdims=True), median)
        detail -= np.clip(detail, -limit, limit)
    return pywt.waverec([slow, *details], WAVELET, "symmetric")[..., :samples]


def denoise_in_place(windows: np.ndarray, rate_hz: float) -> None:
    for start in range(0, len(windows), _BATCH):
        windows[start : start + _BATCH] = denoise(windows[start : start + _BATCH], rate_hz)


def deployed(samples: int, rate_hz: float, spatial: FixedPoint) -> Wavelet:
    """`denoise` for a bundle's window, and the model's spatial matrix after it."""
    return Wavelet(tuple(pywt.Wavelet(WAVELET).dec_lo), levels(samples, rate_hz), spatial)  # pyright: ignore
