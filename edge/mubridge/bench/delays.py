"""How old the EEG behind a command is on average, before any computing."""

import numpy as np

from mubridge.bench.result import Delays
from mubridge.bundle import Bundle
from mubridge.front_end import FrontEnd
from mubridge.stopwatch import split_hops
from mubridge.timing import HOP_SECONDS

_RESPONSE_SECONDS = 20  # a band edge at 0.5 Hz rings for several
_TONES = 45


def group_delay_s(bundle: Bundle, source_hz: float, tones_hz: np.ndarray) -> np.ndarray:
    """From the real front end's response to an impulse, so that every filter in it counts."""
    impulse = np.zeros((round(_RESPONSE_SECONDS * source_hz), 1))
    impulse[1] = 1  # the first sample would be taken for an offset
    step = FrontEnd(bundle.biquads.real, np.eye(1), bundle.rate_hz, source_hz).step
    response = np.concatenate([step(raw) for raw in split_hops(impulse, source_hz)])[:, 0]
    # An output is read at the end of its own interval.
    age_s = np.arange(1, len(response) + 1) / bundle.rate_hz - 1 / source_hz
    waves = np.exp(-2j * np.pi * np.outer(tones_hz, age_s))
    return (waves @ (age_s * response) / (waves @ response)).real


def delays(bundle: Bundle, source_hz: float) -> Delays:
    hop_ms, (low, high) = 1000 * HOP_SECONDS, bundle.band_hz
    # An imported network's band may start at 0 Hz, where nothing passes to be delayed.
    filter_ms = 1000 * group_delay_s(bundle, source_hz, np.linspace(max(low, 0.5), high, _TONES))
    least, usual, most = np.percentile(filter_ms, [0, 50, 100]).round(1).tolist()
    waiting, window = hop_ms / 2, bundle.window_hops * hop_ms / 2
    evidence = (bundle.policy.evidence_hops - 1) * hop_ms / 2
    total = round(usual + waiting + window + evidence, 1)
    return Delays(usual, (least, most), waiting, window, evidence, total)
