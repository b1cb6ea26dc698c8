"""One person's labelled recordings, checked and cut into windows."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from mne.io import BaseRaw

from mubridge import electrodes
from mubridge.bundle import REST, Bundle
from mubridge.cleaning import Cleaning
from mubridge.decoders.wavelet import Wavelet
from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.guard.faults import describe
from mubridge.guard.waveform import QUIET_SHARE
from mubridge.timing import HOPS_PER_SECOND, REACTION_SECONDS
from mubridge_host import band_pass
from mubridge_host.periods import Period, find_periods
from mubridge_host.recording import Recording, RecordingLike, default_channels
from mubridge_host.repeats import repeated_periods
from mubridge_host.validation import Run, Span, learnt_from
from mubridge_host.windows import MOMENT_HOPS, RATE_HZ, WINDOW_SECONDS, Windows, cut_windows

FEWEST_TRIALS = 5
QUIET_PERCENTILE = 5
#: In all of a training's windows: 256 MB, or 2.5 hours of 8 channels. A fit holds a few copies.
MOST_VALUES = 2**26
_MOMENT_SAMPLES = MOMENT_HOPS * RATE_HZ // HOPS_PER_SECOND
_DEEPEST_PERCENTILE, _DIP_MARGIN = 0.5, 0.7


@dataclass(frozen=True)
class Layout:
    """What a decoder reads and answers."""

    classes: tuple[str, ...]
    channels: tuple[str, ...]
    band_hz: tuple[float, float]
    window_hops: int
    cleaning: Cleaning | None = None  #: what makes `channels`, unless they are as recorded

    @property
    def biquads(self) -> FixedPoint:
        return band_pass.design(self.band_hz, RATE_HZ)

    def targets(self, labels: np.ndarray) -> np.ndarray:
        if missing := set(self.classes) - set(labels):
            raise MubridgeError(
                f"The clean {', '.join(sorted(missing))} signal is all in one stretch, so none "
                "can be held out. Record more, with the classes mixed through the run."
            )
        return np.array([self.classes.index(name) for name in labels])

    def bundle(
        self,
        model: str,
        spatial: FixedPoint,
        files: Mapping[str, bytes],
        quiet_uv: np.ndarray,
        wavelet: Wavelet | None = None,
    ) -> Bundle:
        """`spatial` follows the cleaning, and the two become one matrix."""
        cleaning, channels = self.cleaning, self.channels
        if cleaning:
            channels = cleaning.recorded
            spatial = FixedPoint.quantise(cleaning.matrix.real @ spatial.real)
        front_end = channels, RATE_HZ, self.window_hops, self.band_hz, self.biquads, spatial
        levels = (*quiet_uv.tolist(),)
        return Bundle(
            model, self.classes, *front_end, files, levels, cleaning=cleaning, wavelet=wavelet
        )


def quiet_levels(signals: np.ndarray) -> np.ndarray:
    """Each channel's RMS in the quietest of these (windows, channels, samples).

    Where strong imagery takes a channel down to the guard's limit for a moment, it is set lower.
    """
    return _quiet(_moment_powers(signals))


def recorded_quiet_levels(runs: Sequence[Run], held_out: Sequence[Span] = ()) -> np.ndarray:
    """`quiet_levels` of the training windows, for the channels as they were before any cleaning."""
    powers = []
    for run, keep in learnt_from(runs, held_out):
        recorded = run.windows.recorded_powers
        powers.append((_moment_powers(run.windows.signals) if recorded is None else recorded)[keep])
    return _quiet(np.concatenate(powers))


def with_quiet_levels(cleaning: Cleaning | None, signals: np.ndarray) -> Cleaning | None:
    """`signals` are the windows that it gave, before any denoising."""
    return cleaning and replace(cleaning, quiet_uv=tuple(quiet_levels(signals).tolist()))


def _moment_powers(signals: np.ndarray) -> np.ndarray:
    *rows, samples = signals.shape
    moments = signals.reshape(*rows, samples // _MOMENT_SAMPLES, _MOMENT_SAMPLES)
    return np.einsum("wcms,wcms->wcm", moments, moments) / _MOMENT_SAMPLES


def _quiet(powers: np.ndarray) -> np.ndarray:
    quiet = np.percentile(powers.mean(axis=2), QUIET_PERCENTILE, axis=0)
    deepest = np.percentile(powers, _DEEPEST_PERCENTILE, axis=(0, 2))
    return np.minimum(np.sqrt(quiet), _DIP_MARGIN * np.sqrt(deepest) / QUIET_SHARE)


def open_recordings(
    recordings: RecordingLike | Sequence[RecordingLike],
    montage: Sequence[str] | None = None,
    unit: str | None = None,
    **hints: Any,
) -> list[Recording]:
    sources = [recordings] if isinstance(recordings, str | Path | BaseRaw) else recordings
    if not sources:
        raise MubridgeError("There is nothing to train on. Give at least one recording.")
    return [Recording(source, montage, unit, **hints) for source in sources]


def find_classes(labels: Mapping[str, str]) -> tuple[str, ...]:
    classes = tuple(dict.fromkeys([REST, *labels.values()]))
    if len(classes) < 2:
        raise MubridgeError(
            "There is only one class, rest, and a decoder needs a movement to tell from it. "
            "Use a recording with imagery trials, and name their events in --events."
        )
    return classes


def choose_channels(
    opened: Sequence[Recording], channels: Sequence[str] | None, hemisphere: str | None = None
) -> tuple[str, ...]:
    """One hemisphere keeps the midline too."""
    names = tuple(map(electrodes.clean_name, channels or default_channels(*opened)))
    if hemisphere is None:
        return names
    if hemisphere not in ("left", "right"):
        raise MubridgeError(f"There is no hemisphere {hemisphere}. Give left or right.")
    outward = 1 if hemisphere == "right" else -1
    sides = {n: outward * place[0] for n in names if (place := electrodes.position(n))}
    if max(sides.values(), default=0) <= 0:
        raise MubridgeError(
            f"None of {', '.join(names)} is over the {hemisphere} hemisphere. Correct "
            "--hemisphere, --channels or --montage."
        )
    return tuple(name for name, side in sides.items() if side >= 0)


def shared_electrodes(opened: Sequence[Recording], hemisphere: str | None) -> tuple[str, ...]:
    """All that have a place on the head and are in every recording."""
    names = [name for name in opened[0].channels if electrodes.position(name)]
    for recording in opened[1:]:
        names = electrodes.shared(names, recording.channels)
    return choose_channels(opened, names, hemisphere) if names else ()


def cut_runs(
    opened: Sequence[Recording],
    labels: Mapping[str, str],
    layout: Layout,
    trial_seconds: float | None,
    fewest: int = FEWEST_TRIALS,
    progress: Callable[[int], object] = lambda _: None,
) -> list[Run]:
    """Refuses recordings that hold fewer than `fewest` clean trials of some movement."""
    runs = []
    for recording in opened:
        periods = find_periods(recording, labels, trial_seconds)
        if not periods:
            raise MubridgeError(
                f"{recording.name} has none of the events {', '.join(labels)}. Leave it out."
            )
        runs.append(Run(recording, periods, _cut(recording, periods, layout, opened, progress)))
    runs = _without_repeats(runs)
    _check_enough(runs, layout.classes, fewest)
    return runs


def cut_again(runs: Sequence[Run], layout: Layout) -> list[Run]:
    """The same periods, under another cleaning."""
    opened = [run.recording for run in runs]
    return [replace(run, windows=_cut(run.recording, run.periods, layout, opened)) for run in runs]


def _cut(
    recording: Recording,
    periods: Sequence[Period],
    layout: Layout,
    opened: Sequence[Recording],
    progress: Callable[[int], object] = lambda _: None,
) -> Windows:
    most = MOST_VALUES * recording.seconds / sum(each.seconds for each in opened)
    settings = layout.window_hops, layout.cleaning, most, progress
    return cut_windows(recording, layout.channels, layout.biquads, periods, *settings)


def _without_repeats(runs: Sequence[Run]) -> list[Run]:
    kept = []
    for run, repeated in zip(runs, repeated_periods([run.windows for run in runs]), strict=True):
        if repeated:
            logging.getLogger("mubridge").warning(
                "%d of the %d periods in %s repeat EEG that was already given, and are left out.",
                len(repeated),
                len(run.periods),
                run.recording.name,
            )
        # Where nearly all are copies so are the others, which the guard merely cut differently.
        if not repeated or not kept or len(repeated) < 0.9 * len(set(run.windows.period)):
            kept.append(replace(run, repeated=repeated))
    return kept


def _check_enough(runs: Sequence[Run], classes: Sequence[str], fewest: int) -> None:
    given = Counter(period.name for run in runs for period in run.periods)
    usable = Counter(
        run.periods[i].name
        for run in runs
        for i in set(run.windows.period.tolist())
        if i not in run.repeated
    )
    for name in classes[1:]:
        if given[name] < fewest:
            raise MubridgeError(
                f"Class {name} has {given[name]} trial(s), and training needs {fewest} of "
                "each class. Record more."
            )
        if usable[name] < fewest:
            faults = Counter(fault for run in runs for fault in run.windows.faults.elements())
            cause = (
                f"The commonest fault: {describe(*faults.most_common(1)[0][0])} "
                "--channels can leave a bad channel out, and `train --interpolate` rebuilds one."
                if faults
                else "Check the events, the bad annotations and --trial-seconds."
            )
            raise MubridgeError(
                f"Only {usable[name]} of the {given[name]} {name} trials hold "
                f"{runs[0].windows.seconds:g} s of clean EEG, and training needs {fewest}. {cause}"
            )
    if not usable[REST]:
        raise MubridgeError(
            f"There is no clean rest of {WINDOW_SECONDS + REACTION_SECONDS:g} s or more, and a "
            "decoder that has no rest class would fire all the time. Name a rest event in "
            "--events, shorten --trial-seconds, or record longer pauses."
        )
