"""Columns of labels, in a recording or in a table of events."""

import numpy as np

from mubridge.errors import MubridgeError
from mubridge_host.events import plain_label
from mubridge_host.tables import MISSING

LABEL_COLUMNS = (
    *("trial_type", "label", "event", "event_type", "event_name", "type", "class", "condition"),
    *("marker", "description", "annotation", "cue", "stimulus", "trigger", "code", "event_code"),
)
NO_LABEL = MISSING - {"none"}  # which may name a class
_MOST_LABELS = 10_000


class Labels:
    """Turns a column's text into indices of `names`."""

    def __init__(self, owner: str) -> None:
        self.names: list[str] = []
        self._owner = owner
        self._indices: dict[str, int] = {}

    def __call__(self, cells: list[str]) -> np.ndarray:
        codes = {cell: self._code(cell.strip()) for cell in dict.fromkeys(cells)}
        return np.fromiter(map(codes.__getitem__, cells), float, len(cells))

    def _code(self, text: str) -> float:
        if text.casefold() in NO_LABEL:
            return np.nan
        label = plain_label(text)
        if self._indices.setdefault(label.casefold(), len(self.names)) == len(self.names):
            self.names.append(label)
        if len(self.names) > _MOST_LABELS:
            raise MubridgeError(
                f"The labels of {self._owner} have over {_MOST_LABELS} values. Name the column "
                "that holds its events with --label-column."
            )
        return self._indices[label.casefold()]
