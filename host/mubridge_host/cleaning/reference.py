"""Re-referencing."""

from collections.abc import Sequence

import numpy as np

from mubridge import electrodes
from mubridge.errors import MubridgeError

AVERAGE = "average"


def reference_channels(channels: Sequence[str], reference: str | Sequence[str]) -> list[int]:
    """Which of `channels` "average", "A,B" or a list of names stands for."""
    parts = reference.split(",") if isinstance(reference, str) else reference
    names = [name.strip() for name in parts if name.strip()]
    if not names:
        raise MubridgeError("The reference is empty. Give average, or channels such as TP9,TP10.")
    if [name.lower() for name in names] == [AVERAGE]:
        return list(range(len(channels)))
    return electrodes.pick(names, channels, "The EEG to re-reference")


def reference_matrix(channels: Sequence[str], reference: str | Sequence[str]) -> np.ndarray:
    """Takes the mean of the reference channels from every channel."""
    matrix, picks = np.eye(len(channels)), reference_channels(channels, reference)
    matrix[:, picks] -= 1 / len(picks)
    return matrix
