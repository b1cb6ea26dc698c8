"""Coiflet-5 denoising by the universal soft threshold (Donoho and Johnstone, 1994)."""

import math

import numpy as np
import pywt

from mubridge.decoders.wavelet import MEDIAN_OF_NOISE, Wavelet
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
    noise = np.median(np.abs(details[-1]), axis=-1, keepdims=True) / MEDIAN_OF_NOISE
    threshold = noise * math.sqrt(2 * math.log(samples))
    for detail in details:
        detail -= np.clip(detail, -threshold, threshold)
    return pywt.waverec([slow, *details], WAVELET, "symmetric")[..., :samples]


def denoise_in_place(windows: np.ndarray, rate_hz: float) -> None:
    for start in range(0, len(windows), _BATCH):
        windows[start : start + _BATCH] = denoise(windows[start : start + _BATCH], rate_hz)


def deployed(samples: int, rate_hz: float, spatial: FixedPoint) -> Wavelet:
    """`denoise` for a bundle's window, and the model's spatial matrix after it."""
    return Wavelet(tuple(pywt.Wavelet(WAVELET).dec_lo), levels(samples, rate_hz), spatial)  # pyright: ignore
