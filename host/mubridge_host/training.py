"""From recordings to a scored bundle."""

import logging
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from mne.io import BaseRaw
from tqdm import tqdm

from mubridge import electrodes
from mubridge.bundle import REST, Bundle
from mubridge.errors import MubridgeError
from mubridge.guard.faults import describe
from mubridge_host import band_pass, validation
from mubridge_host.models import make_estimator
from mubridge_host.periods import REACTION_SECONDS, find_periods, match_events
from mubridge_host.recording import Recording, RecordingLike, default_channels
from mubridge_host.repeats import repeated_periods
from mubridge_host.scoring import score_trials
from mubridge_host.validation import Run
from mubridge_host.windows import BAND_HZ, RATE_HZ, WINDOW_HOPS, WINDOW_SECONDS, cut_windows

FEWEST_TRIALS = 5
QUIET_PERCENTILE = 5


def train(
    recordings: RecordingLike | Sequence[RecordingLike],
    events: Mapping[Any, str],
    *,
    model: str = "csp-lda",
    channels: Sequence[str] | None = None,
    montage: Sequence[str] | None = None,
    unit: str | None = None,
    trial_seconds: float | None = None,
    seed: int = 0,
    device: str | None = None,
    progress: bool = False,
) -> Bundle:
    """Fit a decoder, with its held-out score in `bundle.training["held_out"]`.

    `events` maps event labels to class names. The other arguments are `mubridge train`'s options.
    """
    estimator = make_estimator(model, seed, device)
    sources = [recordings] if isinstance(recordings, str | Path | BaseRaw) else recordings
    opened = [Recording(source, montage, unit) for source in sources]
    if not opened:
        raise MubridgeError("There is nothing to train on. Give at least one recording.")
    labels = match_events(events, opened)
    classes = tuple(dict.fromkeys([REST, *labels.values()]))
    if len(classes) < 2:
        raise MubridgeError(
            "There is only one class, rest, and a decoder needs a movement to tell from it. "
            "Use a recording with imagery trials, and name their events in --events."
        )
    names = tuple(map(electrodes.clean_name, channels or default_channels(*opened)))
    biquads = band_pass.design(BAND_HZ, RATE_HZ)
    runs = []
    for recording in opened:
        periods = find_periods(recording, labels, trial_seconds)
        if not periods:
            raise MubridgeError(
                f"{recording.name} has none of the events {', '.join(labels)}. Leave it out."
            )
        runs.append(Run(recording, periods, cut_windows(recording, names, biquads, periods)))
    runs = _without_repeats(runs)
    _check_enough(runs, classes)
    folds = validation.plan_folds(runs)

    with tqdm(
        total=len(folds) + 1,
        desc=f"Training {model}",
        bar_format="{desc}: {percentage:3.0f}% |{bar:30}| {elapsed}, {remaining} left",
        disable=not progress,
        mininterval=0.2 if sys.stderr.isatty() else 10,
    ) as bar:

        def fit(signals: np.ndarray, window_labels: np.ndarray) -> Bundle:
            if missing := set(classes) - set(window_labels):
                raise MubridgeError(
                    f"The clean {', '.join(sorted(missing))} signal is all in one stretch, so none "
                    "can be held out. Record more, with the classes mixed through the run."
                )
            targets = np.array([classes.index(name) for name in window_labels])
            estimator.fit(signals, targets, progress=bar.update)
            spatial, files = estimator.deploy()
            levels_uv = np.sqrt(np.einsum("wcs,wcs->wc", signals, signals) / signals.shape[2])
            quiet_uv = tuple(np.percentile(levels_uv, QUIET_PERCENTILE, axis=0).tolist())
            return Bundle(
                model,
                classes,
                names,
                RATE_HZ,
                WINDOW_HOPS,
                BAND_HZ,
                biquads,
                spatial,
                files,
                quiet_uv,
            )

        held_out = list(validation.replay_held_out(runs, folds, fit))
        bundle = fit(*validation.training_windows(runs, []))
        bar.update(bar.total - bar.n)
    return replace(
        bundle,
        policy=validation.choose_policy(held_out, classes),
        training={
            "recordings": [r.identity for r in opened],
            "events": labels,
            "seed": seed,
            "folds": len(folds),
            "held_out": score_trials(held_out, classes),
        },
    )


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


def _check_enough(runs: Sequence[Run], classes: Sequence[str]) -> None:
    given = Counter(period.name for run in runs for period in run.periods)
    usable = Counter(
        run.periods[i].name
        for run in runs
        for i in set(run.windows.period.tolist())
        if i not in run.repeated
    )
    for name in classes[1:]:
        if given[name] < FEWEST_TRIALS:
            raise MubridgeError(
                f"Class {name} has {given[name]} trial(s), and training needs {FEWEST_TRIALS} of "
                "each class. Record more."
            )
        if usable[name] < FEWEST_TRIALS:
            faults = Counter(fault for run in runs for fault in run.windows.faults.elements())
            cause = (
                f"The commonest fault: {describe(*faults.most_common(1)[0][0])} "
                "--channels can leave a bad channel out."
                if faults
                else "Check the events, the bad annotations and --trial-seconds."
            )
            raise MubridgeError(
                f"Only {usable[name]} of the {given[name]} {name} trials hold {WINDOW_SECONDS:g} s "
                f"of clean EEG, and training needs {FEWEST_TRIALS}. {cause}"
            )
    if not usable[REST]:
        raise MubridgeError(
            f"There is no clean rest of {WINDOW_SECONDS + REACTION_SECONDS:g} s or more, and a "
            "decoder that has no rest class would fire all the time. Name a rest event in "
            "--events, shorten --trial-seconds, or record longer pauses."
        )
