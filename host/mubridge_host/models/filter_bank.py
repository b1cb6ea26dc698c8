"""Splits the front end's band into rhythms, and takes each one's covariance over a window."""

from itertools import pairwise

import numpy as np
from scipy.linalg import convolution_matrix
from scipy.signal import firwin, minimum_phase

from mubridge.timing import HOPS_PER_SECOND, hops

TAP_HOPS = hops(0.2)
_EDGES_HZ = (7, 14, 30)  # slow waves, mu, beta, above
_NARROWEST_HZ = 3
_BATCH = 512


def design(band_hz: tuple[float, float], rate_hz: int) -> np.ndarray:
    """(bands, taps). Minimum phase, since a linear phase would delay the signal by 0.1 s."""
    low, high = band_hz
    inner = [edge for edge in _EDGES_HZ if low + _NARROWEST_HZ <= edge <= high - _NARROWEST_HZ]
    taps = TAP_HOPS * rate_hz // HOPS_PER_SECOND + 1
    bank = []
    for lower, upper in pairwise([low - 1, *inner, high]):
        passes_slow = lower < _NARROWEST_HZ
        edges = upper if passes_slow else (lower, upper)
        kernel = np.asarray(firwin(taps, edges, pass_zero=passes_slow, fs=rate_hz))
        bank.append(minimum_phase(np.convolve(kernel, kernel)))
    return np.array(bank)


def band_covariances(windows: np.ndarray, bank: np.ndarray) -> np.ndarray:
    """(windows, channels, samples) to (windows, bands, channels, channels), with no padding."""
    _, channels, samples = windows.shape
    filters = np.hstack([convolution_matrix(taps, samples, "valid").T for taps in bank])
    batches = []
    for start in range(0, len(windows), _BATCH):
        filtered = windows[start : start + _BATCH].reshape(-1, samples) @ filters
        bands = filtered.reshape(-1, channels, len(bank), filters.shape[1] // len(bank))
        bands = bands.swapaxes(1, 2)
        batches.append(bands @ bands.swapaxes(2, 3) / bands.shape[3])
    return np.concatenate(batches)
