"""Small tables, such as of events or participants, as people and spreadsheets save them."""

import csv
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mubridge.errors import MubridgeError

SEPARATORS = "\t;,| "
HEADER_WITHIN_LINES = 200
MISSING = frozenset({"", "n/a", "na", "nan", "none", "null", "-", "#n/a"})
_MOST_BYTES = 2**25
_WITH_UNIT = re.compile(r"(.*?)[ _]*[(\[]([^()\[\]]*)[)\]]")


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    rows: tuple[Row, ...]

    def find(self, *names: str) -> str | None:
        """The column with the earliest of these names, whatever unit follows it in brackets."""
        found = (own for name in names for own in self.columns if split_unit(own)[0] == name)
        return next(found, None)

    def number(self, row: Row, column: str) -> float | None:
        """None for a cell that is empty or says n/a."""
        text = row.cells[column]
        if text.casefold() in MISSING:
            return None
        if (number := parse_number(text)) is None:
            raise MubridgeError(
                f"In {self.name}, line {row.line}, {column} is {text[:40]!r}, which is not a "
                "number. Correct it, or delete the line."
            )
        return number


def parse_number(text: str) -> float | None:
    """With a decimal point or a decimal comma."""
    try:
        number = float(text.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def column_name(text: str) -> str:
    return re.sub(r"[\s-]+", "_", text.strip().lstrip("#%").strip().casefold())


def split_unit(name: str) -> tuple[str, str]:
    """`C3 (uV)` gives `C3` and `uV`."""
    found = _WITH_UNIT.fullmatch(name) if len(name) < 200 else None
    return (found[1], found[2].strip()) if found else (name, "")


def split_cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        cells = line.split() if separator == " " else line.split(separator)
    else:
        try:
            line = line.strip() if separator == " " else line
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            cells = [line]
    return [cell.strip() for cell in cells]


def read_table(path: str | Path, *key_columns: str) -> Table:
    """The header is the first row that has one of `key_columns`; rows above it are titles."""
    path = Path(path)
    if not path.is_file():
        raise MubridgeError(f"There is no file {path}. Check the name.")
    if path.stat().st_size > _MOST_BYTES:
        raise MubridgeError(f"{path} is over {_MOST_BYTES >> 20} MB. Give a table, not a signal.")
    lines = path.read_text("utf-8-sig", "replace").split("\n")
    if not (found := _find_header(lines, key_columns)):
        raise MubridgeError(
            f"{path.name} has no column named {' or '.join(key_columns[:4])}. Name its columns "
            "in a row above the values, and save it as CSV or tab-separated text in UTF-8."
        )
    above, separator = found
    header = [column_name(cell) for cell in split_cells(lines[above], separator)]
    columns = tuple(filter(None, header))
    if len(set(columns)) < len(columns):
        twice = next(name for name in columns if columns.count(name) > 1)
        raise MubridgeError(f"{path.name} has two columns named {twice}. Rename one.")
    body = (line + "\n" for line in lines[above + 1 :])
    reader = csv.reader(body, delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], above + 2
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells) and not _is_comment(cells) and not _repeats(cells, header):
                if any(cells[len(header) :]):
                    raise csv.Error(f"it has {len(cells)} cells under {len(header)} columns")
                cells += [""] * (len(header) - len(cells))
                rows.append(Row(line, {n: c for n, c in zip(header, cells, strict=False) if n}))
            line = above + 2 + reader.line_num
    except csv.Error as error:
        raise MubridgeError(
            f"Cannot read line {line} of {path.name}: {error}. Put a cell that holds the "
            "separator between a pair of quotes."
        ) from error
    return Table(path.name, columns, tuple(rows))


def _is_comment(cells: list[str]) -> bool:
    """Unlike `#12`, or a spreadsheet's `#REF!`, at the start of a row."""
    return cells[0].startswith("# ") or (cells[0].startswith("#") and not any(cells[1:]))


def _repeats(cells: list[str], header: list[str]) -> bool:
    """Tables that were joined end to end hold their header again."""
    pairs = zip(cells, header, strict=False)
    return len(cells) == len(header) and all(column_name(cell) == name for cell, name in pairs)


def _find_header(lines: Sequence[str], key_columns: Sequence[str]) -> tuple[int, str] | None:
    keys = set(map(column_name, key_columns))
    # Spaces come last, or a title such as "Onset of each cue" would pass for the header.
    for separators in (SEPARATORS.strip(" "), " "):
        for index, line in enumerate(lines[:HEADER_WITHIN_LINES]):
            widths = {
                separator: len(cells)
                for separator in separators
                if (cells := split_cells(line, separator))
                and keys & {split_unit(column_name(cell))[0] for cell in cells}
            }
            if widths:
                return index, max(widths, key=widths.__getitem__)
    return None
