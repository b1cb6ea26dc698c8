"""Finding bad channels, and rebuilding them from the others."""

import math
import warnings
from collections.abc import Collection, Sequence
from functools import cache, lru_cache

import mne
import numpy as np
from scipy import fft

from mubridge import electrodes
from mubridge.errors import MubridgeError

NON_FINITE, RAILED, FLAT, NOISY, UNCORRELATED = (
    "non-finite", "railed", "flat", "noisy", "uncorrelated",
)  # fmt: skip
BROKEN = (NON_FINITE, RAILED, FLAT)
FEWEST_GOOD = 3

_MOST_SECONDS = 300
_BROKEN_SHARE = 0.1  # of the seconds
_CLIPPED_SHARE = 0.1  # of a second's samples
_FLAT_SPAN_UV = 0.3  # below an amplifier's own noise
_RAIL_FROM_UV = 3000.0  # the narrowest range of a common amplifier
_BLINKS_BELOW_HZ, _MAINS_ABOVE_HZ = 8, 40
_NOISY_RATIO = 5.0
_UNLIKE, _ALIKE = 0.4, 0.7
_NEIGHBOUR_STEPS = 1.5
_CAP_CHANNELS = 32  # fewer may cover too little of the head to show where its centre is


def find_bad_channels(
    samples: np.ndarray, rate_hz: float, channels: Sequence[str]
) -> dict[str, str]:
    """Each bad channel's reason, judged on up to 300 seconds spread through the samples."""
    size = min(round(rate_hz), samples.shape[1])
    if not size:
        return {}
    count = samples.shape[1] // size
    starts = size * np.linspace(0, count - 1, min(count, _MOST_SECONDS)).astype(int)
    seconds = np.array([samples[:, start : start + size] for start in starts])
    return judge(broken_seconds(seconds), seconds, rate_hz, channels)


def broken_seconds(seconds: np.ndarray) -> np.ndarray:
    """For (seconds, channels, samples) as stored: 0 where sound, else 1 + a place in `BROKEN`."""
    highest, lowest = seconds.max(axis=2), seconds.min(axis=2)
    finite = np.isfinite(highest) & np.isfinite(lowest)
    highest, lowest = np.where(finite, highest, 0), np.where(finite, lowest, 0)
    still = highest - lowest < _FLAT_SPAN_UV
    at_rail = np.count_nonzero(seconds == highest.max(axis=0)[:, None], axis=2)
    at_rail += np.count_nonzero(seconds == lowest.min(axis=0)[:, None], axis=2)
    clipped = at_rail > _CLIPPED_SHARE * seconds.shape[2]
    railed = np.where(still, np.abs(highest) >= _RAIL_FROM_UV, clipped)
    return np.select([~finite, railed, still], [1, 2, 3], 0)


def judge(
    broken: np.ndarray, seconds: np.ndarray, rate_hz: float, channels: Sequence[str]
) -> dict[str, str]:
    """From `broken_seconds`, and the same seconds at any rate."""
    # Seconds that every channel lost are the link's fault.
    if (heard := (broken == 0).any(axis=1)).any():
        broken, seconds = broken[heard], seconds[heard]
    reasons = {
        index: BROKEN[np.bincount(own)[1:].argmax()]
        for index, own in enumerate(broken.T)
        if np.count_nonzero(own) > _BROKEN_SHARE * len(own)
    }
    alive = [index for index in range(len(channels)) if index not in reasons]
    if len(alive) >= FEWEST_GOOD:
        sound = seconds[:, alive]
        sound[broken[:, alive] > 0] = 0
        odd = _odd_ones(sound, rate_hz, [channels[index] for index in alive])
        reasons |= {alive[index]: reason for index, reason in odd.items()}
    return {channels[index]: reasons[index] for index in sorted(reasons)}


def _odd_ones(seconds: np.ndarray, rate_hz: float, channels: Sequence[str]) -> dict[int, str]:
    """Each figure is a median over the seconds, so that blinks and clenches count for little."""
    size = seconds.shape[2]
    centred = (seconds - seconds.mean(axis=2, keepdims=True)).astype(np.float32, copy=False)
    hz = fft.rfftfreq(size, 1 / rate_hz)
    kept = (hz > 1.5) & (hz <= _MAINS_ABOVE_HZ)
    spectra = np.asarray(fft.rfft(centred * np.hanning(size).astype(np.float32)))[..., kept]
    levels = np.median(np.linalg.norm(spectra[..., hz[kept] >= _BLINKS_BELOW_HZ], axis=2), axis=0)

    parts = np.concatenate([np.real(spectra), np.imag(spectra)], axis=2)
    parts /= np.maximum(np.linalg.norm(parts, axis=2, keepdims=True), 1e-9)
    likeness = np.abs(np.median(parts @ parts.swapaxes(1, 2), axis=0))
    np.fill_diagonal(likeness, 0)
    best = likeness.max(axis=1)

    places = [electrodes.position(name) or (math.inf, math.nan) for name in channels]
    reasons = {}
    for index, place in enumerate(places):
        if levels[index] > _NOISY_RATIO * np.median(levels):
            reasons[index] = NOISY
        # Electrodes far apart may well be unlike, so it takes a close, sound one to tell.
        elif best[index] < _UNLIKE and any(
            math.dist(place, other) <= _NEIGHBOUR_STEPS and own > _ALIKE
            for other, own in zip(places, best, strict=True)
        ):
            reasons[index] = UNCORRELATED
    return reasons


@cache
def standard_montage() -> mne.channels.DigMontage:
    """MNE's 10-05 positions on the Colin27 head, which it renamed in 1.13."""
    renamed = "colin27_1005" in mne.channels.get_builtin_montages()
    return mne.channels.make_standard_montage("colin27_1005" if renamed else "standard_1005")


@cache
def _spellings() -> dict[str, str]:
    return {name.casefold(): name for name in standard_montage().ch_names}


def has_place(name: str) -> bool:
    return electrodes.clean_name(name).casefold() in _spellings()


def check_interpolable(channels: Sequence[str], bad: Collection[str]) -> None:
    if unplaced := [name for name in bad if not has_place(name)]:
        raise MubridgeError(
            f"{', '.join(unplaced)} cannot be interpolated, since its place on the head is "
            "unknown. Give electrode names with --montage, or leave it out with --channels."
        )
    if bad and (good := sum(map(has_place, channels)) - len(bad)) < max(FEWEST_GOOD, len(bad)):
        raise MubridgeError(
            f"{', '.join(bad)} cannot be interpolated from {good} good electrode(s): it takes "
            f"{FEWEST_GOOD} or more, and as many as are bad. Mend the contacts and record again, "
            "or name the good ones with --channels."
        )


def interpolation_matrix(channels: Sequence[str], bad: Collection[str]) -> np.ndarray:
    """Spherical splines, by MNE. A good channel with no standard place is kept, and not used.

    The columns of bad channels are zero. Zero their samples too, if those may be NaN.
    """
    matrix = np.eye(len(channels))
    if not bad:
        return matrix
    lost = electrodes.pick(list(bad), channels, "The EEG to interpolate")
    placed = [index for index, name in enumerate(channels) if has_place(name)]
    check_interpolable(channels, bad)
    names = tuple(channels[index] for index in placed)
    matrix[np.ix_(placed, placed)] = _splines(names, tuple(map(placed.index, lost)))
    return matrix


@cache
def _centre_of_the_head() -> np.ndarray:
    montage = standard_montage()
    whole = mne.create_info(montage.ch_names, 1.0, "eeg").set_montage(montage)
    return mne.bem.fit_sphere_to_headshape(whole)[1]


@lru_cache(16)
def _splines(channels: tuple[str, ...], lost: tuple[int, ...]) -> np.ndarray:
    montage = standard_montage()
    names = [_spellings()[electrodes.clean_name(name).casefold()] for name in channels]
    with mne.use_log_level("ERROR"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the fit of the sphere
        origin = "auto" if len(names) >= _CAP_CHANNELS else _centre_of_the_head()
        identity = mne.io.RawArray(np.eye(len(names)), mne.create_info(names, 1.0, "eeg"))
        identity.set_montage(montage)
        identity.info["bads"] = [names[index] for index in lost]
        return np.asarray(identity.interpolate_bads(origin=origin).get_data())  # pyright: ignore
