"""Labelled training windows, cut from what the live guard and front end produce."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mubridge.bundle import REST
from mubridge.cleaning import Cleaning
from mubridge.fixed_point import FixedPoint
from mubridge.guard.faults import Fault
from mubridge.intake import Intake
from mubridge.timing import HOP_SECONDS, REACTION_SECONDS, hops
from mubridge_host.periods import Period
from mubridge_host.recording import Recording

RATE_HZ = 125
BAND_HZ = (8.0, 30.0)
WINDOW_SECONDS = 2.0
WINDOW_HOPS = hops(WINDOW_SECONDS)
MOMENT_HOPS = hops(0.4)
_STRIDE_HOPS = hops(0.2)
_MOST_A_PERIOD = 50
_OVERRUN_SECONDS = 0.3  # people stop a little after they are told to


@dataclass(frozen=True, eq=False)
class Windows:
    signals: np.ndarray  #: (windows, channels, samples): band-passed microvolts
    end_s: np.ndarray
    period: np.ndarray  #: each window's index in the recording's periods
    faults: Counter[tuple[Fault, str | None]]  #: rejected hops, by fault and channel
    seconds: float = WINDOW_SECONDS
    #: Under cleaning, (windows, recorded channels, moments): mean squares, for the guard's levels.
    recorded_powers: np.ndarray | None = None


def window_ends_s(period: Period) -> tuple[float, float]:
    """When the first and last windows end that stand for this period."""
    # Rest must not hold the tail of the movement before it.
    first_s = period.onset_s + WINDOW_SECONDS + (period.name == REST) * REACTION_SECONDS
    return first_s, period.end_s + _OVERRUN_SECONDS


def cut_windows(
    recording: Recording,
    channels: Sequence[str],
    band_pass: FixedPoint,
    periods: Sequence[Period],
    window_hops: int = WINDOW_HOPS,
    cleaning: Cleaning | None = None,
    most_values: float = math.inf,
    progress: Callable[[int], object] = lambda _: None,
) -> Windows:
    """A longer window ends at the same times, and reaches further back.

    Where the windows would hold more than `most_values`, they are spaced more widely.
    `progress` is told of the samples as they are read.
    """
    seconds = window_hops * HOP_SECONDS
    recorded = cleaning.recorded if cleaning else channels
    spatial = cleaning.matrix.real if cleaning else np.eye(len(channels))
    source = recording.source(recorded)
    intake = Intake(source.info, recorded, band_pass.real, spatial, RATE_HZ, (), cleaning)
    band = intake.bands[: len(intake.bands) // 2]
    times, signals, valid, energies = [], [], [], []
    faults: Counter[tuple[Fault, str | None]] = Counter()
    for chunk in source.chunks():
        for time_s, signal, clean_hops, fault, channel in intake.push(chunk):
            times.append(time_s)
            signals.append(signal.astype(np.float32))
            valid.append(clean_hops >= window_hops)
            if cleaning:
                energies.append(np.einsum("sc,sc->c", band, band))
            if fault:
                faults[fault, channel] += 1
        progress(len(chunk.samples))
    end_s, usable = np.array(times), np.array(valid, bool)
    for event in recording.events:
        if event.is_bad:
            clear_at = event.onset_s + event.duration_s + seconds
            usable[slice(*np.searchsorted(end_s, [event.onset_s, clear_at]))] = False
    for span in (span for period in periods for span in period.hidden):
        usable[slice(*np.searchsorted(end_s, span, "right"))] = False

    by_period = []
    for period in periods:
        first, last = np.searchsorted(end_s, window_ends_s(period))
        candidates = first + np.flatnonzero(usable[first:last])
        by_period.append(candidates[:: max(_STRIDE_HOPS, len(candidates) // _MOST_A_PERIOD)])
    samples = round(seconds * RATE_HZ)
    every = max(1, math.ceil(sum(map(len, by_period)) * len(channels) * samples / most_values))
    ends = [end for chosen in by_period for end in chosen[::every].tolist()]
    owners = [index for index, chosen in enumerate(by_period) for _ in chosen[::every]]
    shape = (len(ends), len(channels), samples)
    windows = np.empty(shape, np.float32)
    for window, end in zip(windows, ends, strict=True):
        window[...] = np.concatenate(signals[end + 1 - window_hops : end + 1]).T
    powers = None
    if cleaning:
        powers = np.empty((len(ends), len(recorded), window_hops // MOMENT_HOPS), np.float32)
        for power, end in zip(powers, ends, strict=True):
            moments = np.reshape(
                energies[end + 1 - window_hops : end + 1], (-1, MOMENT_HOPS, len(power))
            )
            power[...] = moments.mean(axis=1).T / len(band)
    return Windows(windows, end_s[ends], np.array(owners, int), faults, seconds, powers)
