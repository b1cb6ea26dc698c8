"""The confusion matrix over every class, rest included."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mubridge_host.scoring import Stretch, readings


@dataclass(frozen=True)
class ClassRow:
    """The periods of one cued class. A ratio with nothing to divide by is NaN."""

    name: str
    counts: list[int]  #: by decoded class, and last those with no reading
    precision: float
    recall: float
    f1: float


def confusion(stretches: Sequence[Stretch], classes: Sequence[str]) -> list[ClassRow]:
    """A row for each class, or none if no period can be scored."""
    pairs = list(_readings(stretches, classes))
    if not pairs:
        return []
    counts = np.zeros((len(classes), len(classes) + 1), int)
    np.add.at(counts, tuple(np.transpose(pairs)), 1)
    right, cued, decoded = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)[:-1]
    with np.errstate(invalid="ignore"):  # scikit-learn would take longer to load than the replay
        ratios = np.array([right / decoded, right / cued, 2 * right / (cued + decoded)])
    return list(map(ClassRow, classes, counts.tolist(), *ratios.tolist()))


def _readings(stretches: Sequence[Stretch], classes: Sequence[str]) -> Iterator[tuple[int, int]]:
    """(cued, decoded) indices. No valid window, or a tie, decodes as one past the last class."""
    for name, decision in readings(stretches):
        found = decision.probabilities
        if found is None or found.count(max(found)) > 1:
            yield classes.index(name), len(classes)
        else:
            yield classes.index(name), found.index(max(found))
