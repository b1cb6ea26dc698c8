"""Short stretches from all through the recordings: enough to fit on, and little to hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.signal import resample_poly

from mubridge import electrodes
from mubridge_host.cleaning.bad_channels import broken_seconds
from mubridge_host.cleaning.ica import high_pass
from mubridge_host.recording import Recording
from mubridge_host.windows import RATE_HZ

SECONDS = 8
MOST = 75


@dataclass(frozen=True, eq=False)
class Excerpt:
    recording: Recording
    start_s: float
    broken: np.ndarray  #: `broken_seconds` of the samples as they were stored
    #: (channels, samples) each, high-passed, at the bundle's rate, and with zeros for NaN
    eeg: np.ndarray
    eog: np.ndarray
    ecg: np.ndarray


def read_excerpts(recordings: Sequence[Recording], channels: Sequence[str]) -> list[Excerpt]:
    places = [(recording, start_s) for recording in recordings for start_s in _starts(recording)]
    chosen = np.linspace(0, len(places) - 1, min(len(places), MOST)).astype(int)
    eog, ecg = (
        [name for name in leads[0] if all(name in other for other in leads)]
        for leads in ([each.eog for each in recordings], [each.ecg for each in recordings])
    )
    return [_read(places[i][0], places[i][1], channels, eog, ecg) for i in chosen.tolist()]


def _starts(recording: Recording) -> Iterator[float]:
    bad = [(e.onset_s, e.onset_s + e.duration_s) for e in recording.events if e.is_bad]
    start_s = 0.0
    for onset_s, end_s in [*sorted(bad), (recording.seconds, recording.seconds)]:
        while start_s + SECONDS <= min(onset_s, recording.seconds):
            yield start_s
            start_s += SECONDS
        start_s = max(start_s, end_s)


def _read(
    recording: Recording,
    start_s: float,
    channels: Sequence[str],
    eog: Sequence[str],
    ecg: Sequence[str],
) -> Excerpt:
    rate_hz = recording.rate_hz
    start, stop = int(start_s * rate_hz), int((start_s + SECONDS) * rate_hz)
    picks = electrodes.pick(channels, recording.channels, recording.name)
    stored = np.concatenate(list(recording.blocks(picks, start, stop))).T
    size = stored.shape[1] // SECONDS
    broken = broken_seconds(
        stored[:, : SECONDS * size].reshape(len(picks), SECONDS, size).swapaxes(0, 1)
    )
    leads = [recording.read_others(names, start, stop).T for names in (eog, ecg) if names]
    rows = np.vstack([stored, *leads])
    # An offset would come out of the resampler as tones.
    counts = np.count_nonzero(~np.isnan(rows), axis=1, keepdims=True)
    rows = np.nan_to_num(rows - np.nansum(rows, axis=1, keepdims=True) / np.maximum(counts, 1))
    ratio = Fraction(RATE_HZ * SECONDS, rows.shape[1]).limit_denominator(200)
    slower = resample_poly(rows.astype("f4"), *ratio.as_integer_ratio(), axis=1, padtype="line")
    whole = np.pad(slower, ((0, 0), (0, RATE_HZ)), "edge")[:, : SECONDS * RATE_HZ]
    parts = np.split(high_pass(whole, RATE_HZ), [len(picks), len(picks) + len(eog)])
    return Excerpt(recording, start_s, broken, *parts)
