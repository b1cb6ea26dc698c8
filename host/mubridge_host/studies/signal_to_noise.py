"""What ICA and the wavelets do to a simulated signal whose clean form is known."""

import numpy as np

from mubridge_host.analysis.rows import Row
from mubridge_host.analysis.signals import band_pass
from mubridge_host.cleaning.ica import fit_filtered, high_pass
from mubridge_host.cleaning.wavelets import denoise
from mubridge_host.studies.csp import BAND_HZ
from mubridge_host.studies.simulated.head import CHANNELS, SimulatedHead

NEITHER, ICA, WAVELETS, BOTH = CLEANINGS = ("none", "ICA", "wavelets", "ICA + wavelets")
DEFINITION = (
    "SNR is 10 log10 of the clean signal's energy over that of the error, summed over channels, "
    "above 1 Hz or in 8-30 Hz. Real EEG has no known clean form, so this is simulated: blinks, "
    "glances, heartbeats and white noise are added to two minutes of brain signal, at the study's "
    "9 dB. ICA is fitted on the first minute, and the second is scored."
)
STARTING_DB = 9.0
_MINUTE, _EPOCH_SECONDS = 60, 4


def measure(rate_hz: int, seed: int) -> list[Row]:
    head, length = SimulatedHead(np.random.default_rng(seed), rate_hz), 2 * _MINUTE * rate_hz
    clean = np.split(high_pass(head.brain(length), rate_hz), 2, axis=1)
    added = np.split(high_pass(head.artefacts(length), rate_hz), 2, axis=1)
    scale = np.float32(10 ** ((_decibels(clean[1], added[1]) - STARTING_DB) / 20))
    known, tested = (own + scale * extra for own, extra in zip(clean, added, strict=True))
    matrix = fit_filtered(known, rate_hz, CHANNELS, seed=seed).matrix

    def denoised(samples: np.ndarray) -> np.ndarray:
        epochs = samples.reshape(len(samples), -1, _EPOCH_SECONDS * rate_hz)
        return denoise(epochs, rate_hz).reshape(samples.shape)

    results = (tested, matrix @ tested, denoised(tested), denoised(matrix @ tested))
    in_band = band_pass(clean[1], rate_hz, *BAND_HZ)
    return [
        {
            "cleaning": cleaning,
            "snr_db": _decibels(clean[1], result - clean[1]),
            "in_band_snr_db": _decibels(in_band, band_pass(result - clean[1], rate_hz, *BAND_HZ)),
        }
        for cleaning, result in zip(CLEANINGS, results, strict=True)
    ]


def _decibels(signal: np.ndarray, error: np.ndarray) -> float:
    return float(
        10 * np.log10(np.square(signal, dtype=float).sum() / np.square(error, dtype=float).sum())
    )
