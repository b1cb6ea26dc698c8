"""Where training starts: from random weights, a few dozen trials leave much to the seed."""

import numpy as np
import torch
from scipy.signal import firwin

from mubridge_host.models.covariance import class_covariances
from mubridge_host.models.csp_lda import csp_filters
from mubridge_host.models.network import Start, correlate

RHYTHMS_FROM_HZ = 7
_RHYTHMS_HZ = ((RHYTHMS_FROM_HZ, 14), (13, 30))
_SLOW_BELOW_HZ = 4


def first_filters(
    windows: torch.Tensor,
    targets: np.ndarray,
    rate_hz: int,
    taps: int,
    band_hz: tuple[float, float],
) -> list[Start]:
    """Mu and beta kernels with their CSP filters, and a low-pass if the band has slow waves."""

    def filtered(kernel: np.ndarray) -> np.ndarray:
        return correlate(windows, torch.tensor(kernel).float()).contiguous().numpy()

    low_hz, high_hz = band_hz
    starts = []
    if low_hz < RHYTHMS_FROM_HZ:
        kernel = np.asarray(firwin(taps, _SLOW_BELOW_HZ, fs=rate_hz))
        # An evoked wave shows in the class means, where CSP does not look.
        slow = filtered(kernel)
        means = np.array([slow[targets == target].mean(axis=0) for target in np.unique(targets)])
        directions = np.linalg.svd(np.hstack(means - means.mean(axis=0)), full_matrices=False)[0]
        # ELU passes one sign better than the other, so each direction comes in both.
        starts.append(Start(kernel, np.kron(directions.T, [[1], [-1]])))
    inside = [band for band in _RHYTHMS_HZ if low_hz < band[1] and band[0] < high_hz]
    for band in inside or ([] if starts else [band_hz]):
        kernel = np.asarray(firwin(taps, band, pass_zero=False, fs=rate_hz))
        basis, covariances = class_covariances(filtered(kernel), targets, shrinkage=0.01)
        starts.append(Start(kernel, (basis @ csp_filters(covariances, per_end=2)).T))
    return starts
