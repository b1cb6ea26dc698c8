"""Time-frequency power by complex Morlet wavelets."""

import math
from functools import lru_cache

import numpy as np
from mne.time_frequency import morlet

# exp(-t²/B) exp(2πiCt) with bandwidth B = 1.5 and centre C = 1, as MNE counts a wavelet's width.
CYCLES = 2 * math.pi * math.sqrt(1.5 / 2)
_PADDING_ALLOWED = 1.5


@lru_cache(8)
def _banks(rate_hz: float, hertz: tuple[float, ...]) -> list[np.ndarray]:
    """Wavelets of like length side by side: (taps, their real parts then their imaginary)."""
    groups: list[list[np.ndarray]] = []
    for wavelet in morlet(rate_hz, np.array(hertz), CYCLES, zero_mean=True):
        if not groups or len(groups[-1][0]) > _PADDING_ALLOWED * len(wavelet):
            groups.append([])
        groups[-1].append(wavelet)
    banks = []
    for group in groups:
        bank = np.array([np.pad(each, (len(group[0]) - len(each)) // 2) for each in group])
        banks.append(np.vstack([np.real(bank), np.imag(bank)]).T.astype(np.float32, order="C"))
    return banks


def reach_seconds(lowest_hz: float) -> float:
    """How far a wavelet extends each way, rounded up to a tenth."""
    return math.ceil(10 * 5 * CYCLES / (2 * math.pi * lowest_hz)) / 10


def morlet_power(
    epochs: np.ndarray, rate_hz: float, hertz: tuple[float, ...], at: np.ndarray
) -> np.ndarray:
    """(..., hertz, at) from (..., samples). `hertz` rise; `at` are samples clear of the ends.

    Only the wanted moments are computed, each as one matrix product over all trials and channels.
    """
    rows = epochs.reshape(-1, epochs.shape[-1])
    power = np.empty((len(at), len(rows), len(hertz)), np.float32)
    for moment, centre in zip(power, at, strict=True):
        done = 0
        for bank in _banks(rate_hz, hertz):
            reach, count = len(bank) // 2, bank.shape[1] // 2
            parts = np.square(rows[:, centre - reach : centre + reach + 1] @ bank)
            np.add(parts[:, :count], parts[:, count:], out=moment[:, done : done + count])
            done += count
    return np.moveaxis(power, 0, -1).reshape(*epochs.shape[:-1], len(hertz), len(at))
