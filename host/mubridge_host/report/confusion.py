"""The confusion matrix over every class, rest included."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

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
    cued, decoded = zip(*pairs, strict=True)
    labels = np.arange(len(classes) + 1)
    counts = confusion_matrix(cued, decoded, labels=labels).tolist()
    scores = precision_recall_fscore_support(
        cued,
        decoded,
        labels=labels,
        zero_division=np.nan,  # pyright: ignore[reportArgumentType]
    )
    ratios = np.transpose(scores[:3]).tolist()
    return [ClassRow(name, counts[row], *ratios[row]) for row, name in enumerate(classes)]


def _readings(stretches: Sequence[Stretch], classes: Sequence[str]) -> Iterator[tuple[int, int]]:
    """(cued, decoded) indices. No valid window, or a tie, decodes as one past the last class."""
    for name, decision in readings(stretches):
        found = decision.probabilities
        if found is None or found.count(max(found)) > 1:
            yield classes.index(name), len(classes)
        else:
            yield classes.index(name), found.index(max(found))
