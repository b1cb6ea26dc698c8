"""Spatial patterns of any model: how each channel's rhythms move with the decoder's output.

A model's weights also cancel noise, and so do not show where its signal is. The covariance of
its input with its output does (a Haufe pattern), and needs no look inside the model.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import logit

from mubridge.bundle import Bundle
from mubridge.intake import Intake
from mubridge.timing import HOP_SECONDS
from mubridge_host import band_pass
from mubridge_host.recording import Recording
from mubridge_host.scoring import Stretch

BANDS_HZ = {"Mu": (8.0, 13.0), "Beta": (13.0, 30.0)}
_SUREST = 1e-4  # int8 probabilities reach exactly 0 and 1


def spatial_patterns(
    bundle: Bundle,
    recordings: Sequence[Recording],
    stretches: Sequence[Stretch],
    progress: Callable[[float], object] = lambda _: None,
) -> np.ndarray | None:
    """(movements, bands, channels): decibels for each standard deviation of a movement's log-odds.

    None without two valid windows. `progress` is told each further count of samples done.
    """
    products = np.zeros((len(bundle.classes) - 1, len(BANDS_HZ), len(bundle.channels)))
    squares, count = np.zeros(len(products)), 0
    for run, recording in enumerate(recordings):
        valid = [
            decision
            for stretch in stretches
            if stretch.run == run
            for decision in stretch.decisions
            if decision.probabilities is not None
        ]
        if not valid:
            continue
        times = np.array([decision.time_s for decision in valid])
        by_band = [_decibels(bundle, recording, b, times, progress) for b in BANDS_HZ.values()]
        levels = np.stack(by_band, 1)
        clean = np.isfinite(levels).all(axis=(1, 2))
        if clean.sum() < 2:
            continue
        chances = np.array([decision.probabilities for decision in valid])[clean, 1:]
        odds = logit(chances.clip(_SUREST, 1 - _SUREST))
        odds -= odds.mean(axis=0)  # in each run, so that a change of day is not a pattern
        products += np.tensordot(odds, levels[clean], (0, 0))
        squares += (odds**2).sum(axis=0)
        count += len(odds)
    if not count:
        return None
    return products / np.sqrt(count * np.maximum(squares, 1e-9))[:, None, None]


def _decibels(
    bundle: Bundle,
    recording: Recording,
    band_hz: tuple[float, float],
    times: np.ndarray,
    progress: Callable[[float], object],
) -> np.ndarray:
    """(times, channels): band power in the window that ends at each time, NaN unless clean."""
    source = recording.source(bundle.channels)
    sections = band_pass.design(band_hz, bundle.rate_hz).real
    identity = np.eye(len(bundle.channels))
    intake = Intake(
        source.info, bundle.channels, sections, identity, bundle.rate_hz, (), bundle.cleaning
    )
    ends, energies, clean = [0.0], [np.zeros((1, len(identity)))], [0]
    for chunk in source.chunks():
        if hops := list(intake.push(chunk)):
            ends += [hop[0] for hop in hops]
            energies.append(np.square([hop[1] for hop in hops]).sum(axis=1))
            clean += [hop[2] for hop in hops]
        progress(len(chunk.samples) / len(BANDS_HZ))
    clean_hops = np.array(clean)[:, None]
    running = np.where(clean_hops, np.concatenate(energies), 0).cumsum(axis=0)
    # A held-out stretch starts anywhere, so its hops may fall between these.
    hop = np.searchsorted(ends, times + HOP_SECONDS / 2) - 1
    power = running[hop] - running[np.maximum(hop - bundle.window_hops, 0)]
    whole = clean_hops[hop] >= bundle.window_hops
    return 10 * np.log10(np.where(whole & (power > 0), power, np.nan))
