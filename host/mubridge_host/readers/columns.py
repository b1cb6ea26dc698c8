"""Long tables of numbers in text: their columns, by NumPy's C parser."""

import csv
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, repeat
from pathlib import Path

import numpy as np

from mubridge.errors import MubridgeError
from mubridge_host.readers.layout import (
    BLOCK_CHARACTERS,
    COMMENT,
    SPACED_COMMA,
    Layout,
    blocks_of_lines,
    is_comment,
)
from mubridge_host.tables import MISSING, parse_number, split_cells

MOST_COLUMNS = 1100
REMEDY = "Correct that. Write numbers without thousands separators, and leave a missing one empty."

Convert = Callable[[list[str]], np.ndarray]


@dataclass(frozen=True, eq=False)
class Columns:
    values: np.ndarray  #: (rows, the columns that were asked for)
    damaged: int  #: lines that were left out, with rows after them
    first_damage: str  #: which line, and why
    cut: int  #: unreadable lines after the last row
    widths: np.ndarray  #: each row's cells


def read_columns(
    layout: Layout,
    numbers: Sequence[int],
    texts: Mapping[int, Convert] | None = None,
    widths: Collection[int] = (),
) -> Columns:
    """The `numbers` columns, then the `texts` as converted. `widths` are others a row may have.

    A negative column counts from each row's end.
    """
    if layout.width > MOST_COLUMNS:
        raise MubridgeError(
            f"{layout.path.name} has {layout.width} columns. Save it with a row for each sample "
            "and a column for each channel."
        )
    parser = _Parser(layout, numbers, texts or {}, widths)
    values = np.empty((_most_rows(layout.path, len(numbers)), len(numbers) + len(parser.texts)))
    row_widths = np.empty(len(values), np.int16)
    rows = line = damaged = pending = 0
    first_damage = ""
    for lines in blocks_of_lines(layout.path):
        skipped = min(max(layout.first - line, 0), len(lines))
        block, cells, last_good, faults = parser(lines[skipped:])
        block = block[: len(values) - rows]  # it may still be growing
        values[rows : rows + len(block)] = block
        row_widths[rows : rows + len(block)] = cells[: len(block)]
        if faults and not first_damage:
            index = min(faults)
            first_damage = f"line {line + skipped + index + 1} {faults[index]}"
        if len(block):
            trailing = sum(index > last_good for index in faults)
            damaged, pending = damaged + pending + len(faults) - trailing, trailing
        else:
            pending += len(faults)
        rows, line = rows + len(block), line + len(lines)
    if not rows:
        raise MubridgeError(f"Cannot read {layout.path.name}: {first_damage}. {REMEDY}")
    return Columns(values[:rows], damaged, first_damage, pending, row_widths[:rows])


def _most_rows(path: Path, columns: int) -> int:
    with path.open(encoding="latin-1") as file:
        lines = sum(text.count("\n") for text in iter(lambda: file.read(BLOCK_CHARACTERS), ""))
    return min(lines, path.stat().st_size // max(columns, 1)) + 1


class _Parser:
    """A block goes to NumPy whole. Only one with a fault in it is looked at line by line."""

    def __init__(
        self,
        layout: Layout,
        numbers: Sequence[int],
        texts: Mapping[int, Convert],
        widths: Collection[int],
    ) -> None:
        self._layout, self._numbers, self.texts = layout, list(numbers), texts
        self._widths = [layout.width, *widths]
        # A row may end early only where what it lacks is a label or a name without a column.
        self._least = layout.width if widths or not layout.header else max(numbers, default=0) + 1

    def __call__(self, lines: list[str]) -> tuple[np.ndarray, np.ndarray, int, dict[int, str]]:
        """The rows, their widths, the last one's line, and what is wrong with other lines."""
        lines, separator = self._unquoted(lines)
        counts = np.fromiter(map(str.count, lines, repeat(separator)), int, len(lines)) + 1
        good, faults = np.isin(counts, self._widths), {}
        for index in np.flatnonzero(~good).tolist():
            line = lines[index]
            if line and not self._is_no_row(cells := line.rstrip(separator + " ").split(separator)):
                if self._least <= counts[index] and len(cells) <= self._layout.width:
                    lines[index] = separator.join(cells + [""] * (self._layout.width - len(cells)))
                    good[index] = True
                else:
                    faults[index] = f"has {counts[index]} cells, and others {self._layout.width}"
        values = self._at_once(list(compress(lines, good)), separator)
        if values is None:
            values = self._one_by_one(lines, separator, good, faults)
        for column, convert in self.texts.items():
            # Split from the nearer end, so as not to make a string of every cell.
            kept, right = compress(lines, good), self._layout.width - 1 - column
            if column < 0:
                cells = [line.rsplit(separator, -column)[1] for line in kept]
            elif right < column and len(self._widths) == 1:
                cells = [line.rsplit(separator, right + 1)[1] for line in kept]
            else:
                cells = [line.split(separator, column + 1)[column] for line in kept]
            values = np.column_stack([values, convert(cells)])
        return values, counts[good], int(np.flatnonzero(good).max(initial=-1)), faults

    def _unquoted(self, lines: list[str]) -> tuple[list[str], str]:
        """Lines that a plain split at the returned separator takes apart."""
        separator = self._layout.separator
        if separator == SPACED_COMMA:
            return list(map(str.replace, lines, repeat(separator), repeat("\t"))), "\t"
        if any(map(str.__contains__, lines, repeat('"'))):
            with suppress(csv.Error):
                rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
                if len(rows) == len(lines):
                    return list(map("\x1f".join, rows)), "\x1f"
            return ["\x1f".join(split_cells(line, separator)) for line in lines], "\x1f"
        if separator == " ":
            return list(map("\t".join, map(str.split, lines))), "\t"
        return lines, separator

    def _at_once(self, lines: list[str], separator: str) -> np.ndarray | None:
        if not lines:
            return np.empty((0, len(self._numbers)))
        if any(map(str.startswith, lines, repeat(COMMENT))):
            return None
        pointed = lines if separator == "," else map(str.replace, lines, repeat(","), repeat("."))
        with suppress(ValueError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            values = np.loadtxt(
                pointed, delimiter=separator, comments=None, usecols=self._numbers, ndmin=2
            )
            return values if len(values) == len(lines) else None
        return None

    def _one_by_one(
        self, lines: list[str], separator: str, good: np.ndarray, faults: dict[int, str]
    ) -> np.ndarray:
        rows = []
        for index in np.flatnonzero(good).tolist():
            cells = lines[index].split(separator)
            wanted = [cells[column].strip() for column in self._numbers]
            row = [np.nan if text.casefold() in MISSING else parse_number(text) for text in wanted]
            if self._is_no_row(cells):
                good[index] = False
            elif None in row:
                faults[index] = f"has {wanted[row.index(None)][:40]!r} in place of a number"
                good[index] = False
            else:
                rows.append(row)
        return np.array(rows, float).reshape(len(rows), len(self._numbers))

    def _is_no_row(self, cells: list[str]) -> bool:
        """Blank, a comment, or the header again."""
        first = cells[0].strip(" \ufeff")
        if is_comment(first):
            return True
        bare = [first, *(cell.strip(" \0\x1a") for cell in cells[1:])]
        header = self._layout.header
        return not "".join(bare).strip("\0\x1a") or (bool(header) and bare[:3] == list(header[:3]))
