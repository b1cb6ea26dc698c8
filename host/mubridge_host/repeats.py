"""Finds EEG that was given twice. A copy in training would make its held-out twin look easy.

File hashes miss a copy that was converted, cropped, filtered or resampled; its spectrum does not.
"""

from collections.abc import Sequence

import numpy as np

from mubridge_host.windows import BAND_HZ, RATE_HZ, WINDOW_SECONDS, Windows

_BINS = slice(*(round(edge_hz * WINDOW_SECONDS) for edge_hz in BAND_HZ))
_SAMPLES = round(WINDOW_SECONDS * RATE_HZ)
_SAME = 0.88  # correlation of the spectra's fine detail; different trials stay well below this


def repeated_periods(recordings: Sequence[Windows]) -> list[set[int]]:
    """For each recording, the periods whose first window is a copy of an earlier period's."""
    owners, firsts = [], []
    for index, windows in enumerate(recordings):
        periods, positions = np.unique(windows.period, return_index=True)
        owners += [(index, period) for period in periods.tolist()]
        firsts.append(windows.signals[positions, :, -_SAMPLES:])
    repeated: list[set[int]] = [set() for _ in recordings]
    if len(owners) < 3:
        return repeated
    signals = np.concatenate(firsts)
    spectra = np.abs(np.fft.rfft(signals * np.hanning(signals.shape[2]))[..., _BINS])
    # The log, less its slow course, leaves what neither the person nor the class explains.
    detail = np.diff(np.log(spectra + 0.3 * spectra.mean(axis=0) + 1e-9), axis=2)
    detail = (detail - detail.mean(axis=0)).reshape(len(owners), -1)
    detail /= np.linalg.norm(detail, axis=1, keepdims=True) + 1e-9
    for position, (index, period) in enumerate(owners):
        if position and (detail[:position] @ detail[position]).max() > _SAME:
            repeated[index].add(period)
    return repeated
