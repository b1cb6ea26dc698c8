"""An evaluation's rows, as CSV and as a summary."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from mubridge.atomic import atomic_write
from mubridge.spreadsheet import as_text
from mubridge_host.scoring import wilson_interval


@dataclass(frozen=True)
class Row:
    """One tested file. docs/evaluating.md explains the columns."""

    protocol: str
    model: str
    person: str
    day: str
    file: str
    training_files: int | None = None
    trials: int | None = None
    correct: int | None = None
    without_window: int | None = None
    accuracy: float | None = None
    chance: float | None = None
    cues: int | None = None
    hits: int | None = None
    wrong: int | None = None
    unwanted: int | None = None
    minutes: float | None = None
    delay_s: float | None = None
    verdict: str | None = None
    audit_flagged: bool | None = None
    error: str = ""


COLUMNS = [field.name for field in fields(Row)]


def score_columns(*scores: Mapping[str, Any] | None) -> dict[str, Any]:
    """The columns among the results of `verdict.assess`."""
    return {k: v for score in scores for k, v in (score or {}).items() if k in COLUMNS}


def write_csv(rows: Sequence[Row], path: Path) -> None:
    with atomic_write(path, "w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *(map(_cell, astuple(row)) for row in rows)])


def _cell(value: object) -> object:
    return f"{value:.4f}" if isinstance(value, float) else as_text(value)


def summarise(rows: Sequence[Row]) -> str:
    return "\n\n".join(
        "\n".join([f"{protocol}, {model}", *_lines(list(group))])
        for (protocol, model), group in groupby(rows, attrgetter("protocol", "model"))
    )


def _lines(rows: Sequence[Row]) -> Iterator[str]:
    people = [(person, list(own)) for person, own in groupby(rows, attrgetter("person"))]
    header = ["Person", "Trials", "Accuracy", "95% interval", "Cues hit", "Unwanted/min", "Errors"]
    table = [header, *([name, *_pooled(own)] for name, own in [*people, ("Pooled", rows)])]
    width = max(len(line[0]) for line in table)
    for name, *cells in table:
        right = (cell.rjust(len(title)) for cell, title in zip(cells, header[1:], strict=True))
        yield "  ".join([name.ljust(width), *right])


def _pooled(rows: Sequence[Row]) -> list[str]:
    def total(column: str) -> Any:
        return sum(getattr(row, column) or 0 for row in rows)

    trials, correct, cues = total("trials"), total("correct"), total("cues")
    return [
        str(trials),
        f"{correct / trials:.1%}" if trials else "-",
        "{:.0%} to {:.0%}".format(*wilson_interval(correct, trials)) if trials else "-",
        f"{total('hits') / cues:.1%}" if cues else "-",
        f"{total('unwanted') / total('minutes'):.2f}" if total("minutes") else "-",
        str(sum(bool(row.error) for row in rows)),
    ]
