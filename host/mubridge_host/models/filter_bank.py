"""Splits the front end's band into rhythms, and takes each one's covariance over a window."""

from itertools import pairwise, product

import numpy as np
from scipy.linalg import convolution_matrix
from scipy.signal import firwin, minimum_phase

from mubridge.timing import HOPS_PER_SECOND, hops

TAP_HOPS = hops(0.2)
_EDGES_HZ = (7, 14, 30)  # slow waves, mu, beta, above
_NARROWEST_HZ = 3
_BATCH, _BLOCK = 64, 56  # windows, and samples of output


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
    count, channels, samples = windows.shape
    reach = bank.shape[1] - 1
    # One matrix for the whole window would be nearly all zeros, so it is filtered in blocks.
    filters = np.array([convolution_matrix(taps, _BLOCK + reach, "valid").T for taps in bank])
    sums = np.zeros((len(bank), count, channels, channels))
    for first, start in product(range(0, count, _BATCH), range(0, samples - reach, _BLOCK)):
        block = windows[first : first + _BATCH, :, start : start + _BLOCK + reach].astype(float)
        size = block.shape[2]
        filtered = block.reshape(-1, size) @ filters[:, :size, : size - reach]
        bands = filtered.reshape(len(bank), len(block), channels, -1)
        sums[:, first : first + _BATCH] += bands @ bands.swapaxes(2, 3)
    return sums.swapaxes(0, 1) / (samples - reach)
