"""A recording as a Cyton would have sampled it."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from scipy.signal import resample_poly

from mubridge_host.recording import Recording


def board_samples(recording: Recording, channels: Sequence[str], rate_hz: int) -> np.ndarray:
    """(samples, channels) in microvolts at the board's rate."""
    samples = np.concatenate([chunk.samples for chunk in recording.source(channels).chunks()])
    # A board cannot send NaN. A held value reaches the guard as a flat signal.
    last_known = np.where(np.isnan(samples), 0, np.arange(len(samples))[:, None])
    samples = np.take_along_axis(samples, np.maximum.accumulate(last_known), 0)
    ratio = Fraction(rate_hz / recording.rate_hz).limit_denominator(2000)
    if ratio == 1:
        return samples
    # A resampler's ripple would turn a large offset into tones inside the band.
    offset = np.nanmean(samples, axis=0)
    resampled = resample_poly(
        samples - offset,
        ratio.numerator,
        ratio.denominator,
        window=("kaiser", 12.0),
        padtype="edge",
    )
    return resampled + offset
