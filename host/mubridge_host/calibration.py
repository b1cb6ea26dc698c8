"""A calibration recording of the simulated user."""

from collections.abc import Sequence

import mne
import numpy as np

from mubridge.bundle import REST
from mubridge.emulator.user import SimulatedUser

TRIAL_SECONDS = 4


def record_calibration(
    user: SimulatedUser,
    classes: Sequence[str] = ("left", "right"),
    trials: int = 15,
    seed: int = 0,
    looks: bool = False,
) -> mne.io.RawArray:
    """`trials` cues of each class in random order, each after a rest. Events are class names.

    With `looks`, the user also turns their eyes to the cued side.
    """
    order = np.random.default_rng(seed).permutation(np.repeat(classes, trials))
    intents = [intent for cue in order.tolist() for intent in (REST, cue)] + [REST]
    blocks = []
    for intent in intents:
        user.intent = intent
        if looks:
            user.gaze = {"left": -1.0, "right": 1.0}.get(intent, 0.0)
        blocks.append(user.read(TRIAL_SECONDS * user.rate_hz))
    info = mne.create_info(list(user.channels), user.rate_hz, "eeg")
    raw = mne.io.RawArray(np.concatenate(blocks).T * 1e-6, info, verbose="ERROR")
    onsets = TRIAL_SECONDS * np.arange(len(intents))
    return raw.set_annotations(mne.Annotations(onsets, TRIAL_SECONDS, intents), verbose="ERROR")
