"""What the probes read: each trial's slow waveform and muscle power, from the raw recording.

The guard and the front end are bypassed on purpose, since they remove what is being looked for.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import signal

from mubridge import electrodes
from mubridge.bundle import Bundle
from mubridge.front_end import MUSCLE_CORNER_HZ
from mubridge.front_end.resampler import MAINS_HZ
from mubridge.timing import HOP_SECONDS, REACTION_SECONDS
from mubridge_host import band_pass
from mubridge_host.periods import Period
from mubridge_host.recording import Recording
from mubridge_host.scoring import READ_AT_SECONDS

STEP_SECONDS = 0.1  # whole cycles of either mains frequency, so a step's mean holds none
_STEPS = round(READ_AT_SECONDS / STEP_SECONDS)
BASELINE_STEPS = 2
_MUSCLE_TOP_HZ = 200.0
_MAINS_MARGIN_HZ = 4.0
_EYES = ((-4, 4), (4, 4))  # in `electrodes.position`'s steps
_SITES_AN_EYE = 2
_READ_VALUES = 2**21


@dataclass(frozen=True, eq=False)
class Features:
    """Each is (trials, steps, channels), and NaN where a channel is absent, broken or flat."""

    waves: np.ndarray  #: microvolts, less those just before the cue
    muscle: np.ndarray  #: log power, in one step
    early: np.ndarray  #: what of the first half second is in the bundle's band and scored window


def is_frontal(name: str) -> bool:
    """True from the F row forward."""
    place = electrodes.position(name)
    return place is not None and place[1] >= 2


def nearest_the_eyes(channels: Sequence[str]) -> list[str]:
    """The frontal electrodes that show gaze best. More only add noise to a few trials."""
    places = {name: electrodes.position(name) or (0, 0) for name in channels if is_frontal(name)}
    by_eye = [sorted(places, key=lambda name: math.dist(places[name], eye)) for eye in _EYES]
    return list(dict.fromkeys(name for names in by_eye for name in names[:_SITES_AN_EYE]))


def is_readable(recording: Recording, period: Period) -> bool:
    """Whether the trial and its baseline lie within the recording and outside its bad stretches."""
    start_s, end_s = _edges_s(period)[[0, -1]]
    return 0 <= start_s < end_s <= recording.seconds and not any(
        event.is_bad and event.onset_s < end_s and start_s < event.onset_s + event.duration_s
        for event in recording.events
    )


def early_times_s(bundle: Bundle) -> np.ndarray:
    """Moments of the first half second that the bundle's scored window holds, if any."""
    start_s = max(READ_AT_SECONDS - bundle.window_hops * HOP_SECONDS, 0)
    return np.arange(start_s, REACTION_SECONDS - 1e-6, 0.4 / bundle.band_hz[1])


def read_features(
    bundle: Bundle, trials: Sequence[tuple[Recording, Period]], channels: Sequence[str]
) -> Features:
    """Reads a trial at a time, and a dense fast one a few channels at a time."""
    waves = np.full((len(trials), _STEPS, len(channels)), np.nan)
    muscle = np.full((len(trials), 1, len(channels)), np.nan)
    early_s = early_times_s(bundle) + BASELINE_STEPS * STEP_SECONDS
    early = np.full((len(trials), len(early_s), len(channels)), np.nan)
    recordings = {recording for recording, _ in trials}
    rows = {recording: _rows(recording, channels) for recording in recordings}
    top_hz = min([_MUSCLE_TOP_HZ, *(0.45 * recording.rate_hz for recording in recordings)])
    for trial, (recording, period) in enumerate(trials):
        edges = np.rint(_edges_s(period) * recording.rate_hz).astype(int)
        present = list(rows[recording])
        group = max(1, _READ_VALUES // (edges[-1] - edges[0]))
        for first in range(0, len(present), group):
            columns = present[first : first + group]
            picks = [rows[recording][column] for column in columns]
            samples = np.concatenate(list(recording.blocks(picks, edges[0], edges[-1])))
            samples[:, np.ptp(samples, axis=0) == 0] = np.nan
            starts = edges[:-1] - edges[0]
            steps = np.add.reduceat(samples, starts) / np.diff(edges)[:, None]
            waves[trial][:, columns] = steps[BASELINE_STEPS:] - steps[:BASELINE_STEPS].mean(0)
            effort = samples[starts[BASELINE_STEPS + round(REACTION_SECONDS / STEP_SECONDS)] :]
            muscle[trial][:, columns] = log_muscle_power(effort, recording.rate_hz, top_hz)
            if len(early_s):
                early[trial][:, columns] = _in_band(samples, recording.rate_hz, bundle, early_s)
    return Features(waves, muscle, early)


def _edges_s(period: Period) -> np.ndarray:
    return period.onset_s + STEP_SECONDS * np.arange(-BASELINE_STEPS, _STEPS + 1)


def _rows(recording: Recording, channels: Sequence[str]) -> dict[int, int]:
    """Each channel's place in the recording, by its place in `channels`."""
    return {
        column: electrodes.pick([name], recording.channels, recording.name)[0]
        for column, name in enumerate(channels)
        if not is_frontal(name) or recording.channels.count(name) == 1
    }


@lru_cache(8)
def _sections(low_hz: float, high_hz: float, rate_hz: float) -> np.ndarray:
    high_hz = min(high_hz, 0.45 * rate_hz)
    band_hz = np.clip(low_hz, 0.1, 0.9 * high_hz), high_hz
    return np.asarray(signal.butter(band_pass.ORDER, band_hz, "bandpass", fs=rate_hz, output="sos"))


def _in_band(samples: np.ndarray, rate_hz: float, bundle: Bundle, at_s: np.ndarray) -> np.ndarray:
    sections = _sections(*bundle.band_hz, rate_hz)
    filtered = np.asarray(signal.sosfilt(sections, samples - samples[0], axis=0))
    return filtered[np.rint(at_s * rate_hz).astype(int)]


def log_muscle_power(samples: np.ndarray, rate_hz: float, top_hz: float) -> np.ndarray:
    hertz, density = signal.welch(samples, rate_hz, nperseg=round(rate_hz), axis=0)
    wanted = (hertz >= MUSCLE_CORNER_HZ) & (hertz <= top_hz)
    for mains_hz in MAINS_HZ:
        wanted &= np.abs(hertz - mains_hz * np.rint(hertz / mains_hz)) > _MAINS_MARGIN_HZ
    power = density[wanted].mean(axis=0)
    return np.log(np.where(power > 0, power, np.nan))
