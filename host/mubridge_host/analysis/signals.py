"""A run in memory at an analysis rate, its zero-phase filters and its epochs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np
from mne.filter import construct_iir_filter, filter_data
from scipy.signal import resample_poly

from mubridge import electrodes
from mubridge.errors import MubridgeError
from mubridge_host.analysis.people import Run
from mubridge_host.recording import Recording

Span = tuple[float, float]

BUTTERWORTH_ORDER = 4
_BLOCK_VALUES = 2**22
_RESAMPLER_REACH = 10  # samples of the slower rate, each way
_SMEAR_SECONDS = 0.1  # how far resampling spreads a jump
_FEWEST_FINITE = 0.5  # of a channel's samples; with less it is a bad channel, not a dropout


@dataclass(frozen=True)
class Cue:
    name: str
    sample: int


@dataclass(frozen=True, eq=False)
class Signal:
    samples: np.ndarray  #: (rows, samples) microvolts: the EEG, then `eog` rows, then the ECG's
    eeg: int
    eog: int
    rate_hz: float
    cues: tuple[Cue, ...]
    unusable: np.ndarray  #: for each sample: lost, or marked as bad
    marked_bad: tuple[str, ...]

    def span(self, cue: Cue, seconds: Span) -> slice:
        first = cue.sample + round(seconds[0] * self.rate_hz)
        return slice(first, first + round((seconds[1] - seconds[0]) * self.rate_hz))

    def holds(self, cue: Cue, seconds: Span) -> bool:
        span = self.span(cue, seconds)
        return span.start >= 0 and span.stop <= len(self.unusable) and not self.unusable[span].any()

    def epochs(self, cues: Sequence[Cue], seconds: Span) -> np.ndarray:
        """(cues, rows, samples), with zeros past the run's ends."""
        span = self.span(Cue("", 0), seconds)
        epochs = np.zeros((len(cues), len(self.samples), span.stop - span.start), np.float32)
        for epoch, cue in zip(epochs, cues, strict=True):
            first = cue.sample + span.start
            inside = self.samples[:, max(first, 0) : cue.sample + span.stop]
            epoch[:, max(-first, 0) :][:, : inside.shape[1]] = inside
        return epochs

    def filtered(self, low_hz: float, high_hz: float | None) -> "Signal":
        return replace(self, samples=band_pass(self.samples, self.rate_hz, low_hz, high_hz))

    def only_eeg(self, rows: Sequence[int] | None = None) -> "Signal":
        samples = self.samples[: self.eeg] if rows is None else self.samples[list(rows)]
        return replace(self, samples=samples, eeg=len(samples), eog=0)

    def mixed(self, matrix: np.ndarray) -> "Signal":
        samples = matrix.astype(np.float32) @ self.samples[: self.eeg]
        return replace(self, samples=samples, eeg=len(samples), eog=0)


def artefact_leads(samples: np.ndarray, like: Signal) -> dict[str, Any]:
    """`fit_ica`'s `eog` and `ecg`, from an array with that signal's rows."""
    eog, ecg = np.split(samples[like.eeg :], [like.eog])
    return {"eog": eog if len(eog) else None, "ecg": ecg if len(ecg) else None}


@lru_cache(16)
def _butterworth(rate_hz: float, low_hz: float, high_hz: float | None) -> dict[str, Any]:
    design = {"order": BUTTERWORTH_ORDER, "ftype": "butter", "output": "sos"}
    edges, kind = ([low_hz, high_hz], "bandpass") if high_hz else (low_hz, "highpass")
    return construct_iir_filter(design, edges, None, rate_hz, kind, verbose="error")


def band_pass(
    samples: np.ndarray, rate_hz: float, low_hz: float, high_hz: float | None
) -> np.ndarray:
    """MNE's zero-phase Butterworth over (rows, samples), a few rows at a time to bound memory."""
    high_hz = high_hz if high_hz and high_hz < rate_hz / 2 else None
    design = _butterworth(rate_hz, low_hz, high_hz)
    filtered = np.empty(samples.shape, np.float32)
    step = max(1, _BLOCK_VALUES // (4 * samples.shape[1]))
    for first in range(0, len(samples), step):
        rows = samples[first : first + step].astype(np.float64)
        filtered[first : first + step] = filter_data(
            rows,
            rate_hz,
            low_hz,
            high_hz,
            method="iir",
            iir_params=design,
            copy=False,
            verbose="error",
        )
    return filtered


def load(
    runs: Sequence[Run], channels: Sequence[str], rate_hz: float, reading: Mapping[str, Any]
) -> list[Signal]:
    """Each with the same rows: `channels`, then the EOG and ECG leads that all of them have.

    A channel that a run lacks is flat, and marked as bad.
    """
    opened = [Recording(run.source, **reading) for run in runs]
    eog = [name for name in opened[0].eog if all(name in each.eog for each in opened)]
    ecg = [name for name in opened[0].ecg if all(name in each.ecg for each in opened)]
    return [
        _load(run, recording, channels, eog, ecg, rate_hz)
        for run, recording in zip(runs, opened, strict=True)
    ]


def _load(
    run: Run,
    recording: Recording,
    channels: Sequence[str],
    eog: list[str],
    ecg: list[str],
    rate_hz: float,
) -> Signal:
    present = electrodes.shared(channels, recording.channels)
    picks = recording.source(present).picks
    rows = [channels.index(name) for name in present]
    rows += range(len(channels), len(channels) + len(eog) + len(ecg))
    up, down = Fraction(rate_hz / recording.rate_hz).limit_denominator(1000).as_integer_ratio()
    if not up or up > 4 * down:
        raise MubridgeError(f"{recording.name} is at {recording.rate_hz:g} Hz. Check its rate.")
    length = math.ceil(recording.samples * up / down)
    samples = np.zeros((len(channels) + len(eog) + len(ecg), length), np.float32)
    lost = np.zeros(samples.shape, bool)

    # Blocks start on whole output samples, and overlap by the filter's reach.
    margin = 0 if up == down else down * math.ceil(_RESAMPLER_REACH * max(up, down) / up / down)
    size = down * max(1, _BLOCK_VALUES // len(rows) // down)
    offsets = None
    for start in range(0, recording.samples, size):
        first, last = max(start - margin, 0), min(start + size + margin, recording.samples)
        block = np.concatenate(list(recording.blocks(picks, first, last)))
        if eog or ecg:
            block = np.hstack([block, recording.read_others([*eog, *ecg], first, last)])
        block = np.ascontiguousarray(block.T)
        holes = _bridge(block)
        # An offset of 100 mV would ripple in the resampler, and take float32's digits.
        level = block.mean(axis=1, keepdims=True)
        offsets = level if offsets is None else offsets
        block = (block - level).astype(np.float32)
        if up != down:
            block = resample_poly(block, up, down, axis=1, padtype="reflect")
        part = block[:, (start - first) * up // down :][:, : size * up // down]
        samples[rows, start * up // down : (start + size) * up // down] = part + (level - offsets)
        for row, places in holes.items():
            lost[rows[row], (first + places) * up // down] = True
            lost[rows[row], np.minimum(-(-(first + places) * up // down), length - 1)] = True

    broken = lost.mean(axis=1) > _FEWEST_FINITE
    samples[broken] = 0
    marked = electrodes.shared(channels, recording.bad_channels)
    is_bad = [n not in present or n in marked or broken[row] for row, n in enumerate(channels)]
    unusable = np.asarray(lost[: len(channels)][~np.array(is_bad)].any(axis=0))
    per_second = recording.rate_hz * up / down
    unusable |= _marked_bad(recording, per_second, length)
    _hold_level(samples, _marked_bad(recording, per_second, length, _SMEAR_SECONDS))
    bad = tuple(name for name, bad in zip(channels, is_bad, strict=True) if bad)
    cues = _cues(run, recording, per_second)
    return Signal(samples, len(channels), len(eog), rate_hz, cues, unusable, bad)


def _cues(run: Run, recording: Recording, rate_hz: float) -> tuple[Cue, ...]:
    classes = dict(run.classes)
    cues: dict[int, Cue] = {}
    for event in recording.events:
        if event.label in classes and not event.is_bad:
            cue = Cue(classes[event.label], round(event.onset_s * rate_hz))
            if cues.setdefault(cue.sample, cue) != cue:
                raise MubridgeError(
                    f"In {recording.name}, two classes start at {event.onset_s:.2f} s. Leave one "
                    "out of --events."
                )
    return tuple(cues.values())


def _marked_bad(
    recording: Recording, rate_hz: float, length: int, margin_s: float = 0.0
) -> np.ndarray:
    marked = np.zeros(length, bool)
    for event in recording.events:
        if event.is_bad:
            first = round((event.onset_s - margin_s) * rate_hz)
            last = first + round((event.duration_s + 2 * margin_s) * rate_hz)
            marked[max(first, 0) : max(last + 1, 0)] = True
    return marked


def _hold_level(samples: np.ndarray, held: np.ndarray) -> None:
    """Takes out all change there. A 0.01 Hz filter would spread a jump over minutes of trials."""
    for row in samples if held.any() else ():
        steps = np.diff(row.astype(float), prepend=0)
        steps[held] = 0
        row[:] = np.cumsum(steps)


def _bridge(block: np.ndarray) -> dict[int, np.ndarray]:
    """Draws a line over each hole, so that filters can pass. Returns each row's holes."""
    holes = {}
    for row in np.flatnonzero(np.isnan(block.sum(axis=1))):
        missing = np.isnan(block[row])
        holes[row], known = np.flatnonzero(missing), np.flatnonzero(~missing)
        block[row, missing] = np.interp(holes[row], known, block[row, known]) if len(known) else 0
    return holes
