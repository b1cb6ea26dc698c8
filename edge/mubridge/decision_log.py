"""The CSV of decisions, one row a hop."""

import csv
from collections.abc import Sequence
from typing import TYPE_CHECKING

from mubridge.pipeline import Decision

if TYPE_CHECKING:
    from _typeshed import SupportsWrite


class DecisionLog:
    def __init__(self, file: "SupportsWrite[str]", classes: Sequence[str]) -> None:
        self._write_row = csv.writer(file, lineterminator="\n").writerow
        self._no_window = [""] * len(classes)
        self._write_row(["time_s", *(f"p_{name}" for name in classes), "command", "fault"])

    def write(self, decision: Decision) -> None:
        time_s, probabilities, command, fault, *_ = decision
        cells = [f"{p:.9g}" for p in probabilities] if probabilities else self._no_window
        self._write_row([round(time_s, 8), *cells, command, fault.label if fault else ""])
