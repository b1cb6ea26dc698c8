"""What a network takes and gives, found from its shapes and by trying it on noise."""

import logging
import time
from itertools import permutations

import numpy as np

from mubridge.decoders.imported import WindowScorer, are_probabilities, input_shape
from mubridge.errors import MubridgeError
from mubridge.timing import HOP_SECONDS

_PROBE_LEVELS_UV = (2, 5, 10, 20, 50, 100)


def fit_input(
    shape: tuple[int | None, ...], channels: int, rate_hz: float, seconds: float, given: str | None
) -> tuple[str, int]:
    """The input's layout, and its number of samples."""
    described = f"The network's input is ({', '.join(str(n or 'any') for n in shape)})"
    declared = round(rate_hz * seconds)
    fits: dict[str, int] = {}
    # With three or more axes, the first is the batch.
    for channel_axis, time_axis in permutations(range(len(shape) > 2, len(shape)), 2):
        letters = {channel_axis: "C", time_axis: "T"}
        layout = "".join(letters.get(axis, "1") for axis in range(len(shape)))
        # MNE's epochs include both of their ends, and so are a sample longer.
        samples = declared + 1 if shape[time_axis] == declared + 1 else declared
        sizes = input_shape(layout, channels, samples)
        if all(size in (None, wanted) for size, wanted in zip(shape, sizes, strict=True)):
            fits[layout] = samples
    if not fits:
        raise MubridgeError(
            f"{described}, which is not one window of {channels} channel(s) by {declared} samples. "
            "Correct --channels, --rate or --window, or export it with a batch of 1."
        )
    if given is None and (len(fits) == 1 or (channels == 1 and None not in shape[1:])):
        return next(iter(fits.items()))
    if given is None or given.upper() not in fits:
        raise MubridgeError(
            f"{described}. Say where its channels (C) and time (T) are, with --layout "
            f"{' or '.join(fits)}."
        )
    return given.upper(), fits[given.upper()]


def probe(score: WindowScorer, samples: int, spatial: np.ndarray, classes: int) -> np.ndarray:
    """The network's scores for noise of EEG's sizes: (probes, outputs)."""
    noise = np.random.default_rng(0).normal(size=(len(_PROBE_LEVELS_UV), samples, len(spatial)))
    windows = [uv * window @ spatial for uv, window in zip(_PROBE_LEVELS_UV, noise, strict=True)]
    probes = np.array([score(window) for window in windows])
    if max(probes.shape[1], 2) != classes or not probes.size:
        raise MubridgeError(
            f"The network gives {probes.shape[1]} score(s), but --classes names {classes}. Name "
            "each output in order. One that scores every time step must average them itself."
        )
    if not np.isfinite(probes).all():
        raise MubridgeError(
            "The network gives NaN or infinity for noise of EEG's size. Check --unit and "
            "--standardise, and that its training did not diverge."
        )
    durations = []
    for window, first in zip(windows, probes, strict=True):
        started = time.thread_time()
        again = score(window)
        durations.append(time.thread_time() - started)
        if not np.allclose(again, first, rtol=1e-3, atol=1e-5):
            raise MubridgeError(
                "The network gives different scores for the same window. Export it in evaluation "
                "mode, with dropout off and no state kept between calls."
            )
    if min(durations) > HOP_SECONDS / 2:
        logging.getLogger("mubridge").warning(
            "The network takes %.0f ms here, and must finish within each 40 ms hop to run live. "
            "Check it with `mubridge bench` on the computer that will run it.",
            1000 * min(durations),
        )
    return probes


def kind_of_scores(probes: np.ndarray, given: str | None) -> str:
    bounded, lone = bool(np.all((probes >= 0) & (probes <= 1))), probes.shape[1] == 1
    sum_to_one = all(map(are_probabilities, probes.tolist()))
    if given == "probabilities" and not (bounded if lone else sum_to_one):
        raise MubridgeError(
            "The network's scores are not probabilities that sum to 1. Give --scores logits if "
            "they are logits or log-probabilities, or else export it with a softmax."
        )
    if given is None and bounded and (lone or not sum_to_one):
        raise MubridgeError(
            "The network's scores lie between 0 and 1, but are not a softmax. Say what they are "
            "with --scores logits or --scores probabilities."
        )
    return given or ("probabilities" if sum_to_one else "logits")


def are_stuck(probes: np.ndarray, scores: str) -> bool:
    if np.ptp(probes, axis=0).max() < 1e-5:
        return True
    if scores == "probabilities":
        return bool(np.isin(probes, (0, 1)).all())
    return bool(np.abs(probes).max(axis=1).min() > 100)
