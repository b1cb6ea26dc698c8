"""Re-referencing."""

from collections.abc import Sequence

import numpy as np

from mubridge import electrodes
from mubridge.errors import MubridgeError

AVERAGE = "average"


def reference_names(reference: str | Sequence[str]) -> list[str] | None:
    """The channels that "A,B" or a list names, or None for "average"."""
    parts = reference.split(",") if isinstance(reference, str) else reference
    names = [electrodes.clean_name(name) for name in parts if name.strip()]
    if not names:
        raise MubridgeError("The reference is empty. Give average, or channels such as TP9,TP10.")
    return None if [name.lower() for name in names] == [AVERAGE] else names


def reference_matrix(channels: Sequence[str], reference: str | Sequence[str]) -> np.ndarray:
    """Takes the mean of the reference channels from every channel."""
    matrix, names = np.eye(len(channels)), reference_names(reference)
    if names is None:
        return matrix - 1 / len(channels)
    matrix[:, electrodes.pick(names, channels, "The EEG to re-reference")] -= 1 / len(names)
    return matrix
