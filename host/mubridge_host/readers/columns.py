"""Long tables of numbers in text: how one is laid out, and its columns, by NumPy's C parser."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, repeat
from pathlib import Path

import numpy as np

from mubridge.errors import MubridgeError
from mubridge_host.tables import MISSING, SEPARATORS, column_name, parse_number, split_cells

MOST_COLUMNS = 1100
_BLOCK_CHARACTERS = 2**19
_LONGEST_LINE = 2**16
_HEAD_LINES = 300
_COMMENT = ("%", "#")
# Until version 5, the OpenBCI GUI wrote numbers as the computer's language does.
_SPACED_COMMA = ", "
_SPACED_ROW = re.compile(r"(-?\d+(,\d+)?, )(-?\d+,\d+, )")
_HEAVY_NUMBER = re.compile(r"\s*[-+]?\d{1,3}([,.' \xa0\u202f]\d{3})+[.,]\d+\s*")

_UNIT = re.compile(r"[(\[]?([mnu\xb5\u03bc]?v|\w*volts?|m?s|sec)[)\]]?", re.IGNORECASE)
_FAILED_FORMULA = re.compile(r"#[A-Z/0]+[!?]|#N/A")
REMEDY = "Correct that. Write numbers without thousands separators, and leave a missing one empty."

Convert = Callable[[list[str]], np.ndarray]


@dataclass(frozen=True)
class Layout:
    """What the start of a file shows."""

    path: Path
    lines: tuple[str, ...]
    separator: str = ","
    first: int = 0  #: the index of the first line of numbers
    rows: tuple[list[str], ...] = ()  #: the cells of the first such lines
    header: tuple[str, ...] = ()
    units: tuple[str, ...] = ()  #: a row of those under the header

    @property
    def width(self) -> int:
        return len(self.rows[0]) if self.rows else 0

    @property
    def titles(self) -> str:
        return "\n".join(line[:500] for line in self.lines[: self.first if self.rows else None])

    def numbers(self, column: int) -> np.ndarray:
        """Of the first rows; NaN where a cell is none."""
        return np.array([parse_number(row[column]) for row in self.rows], float)


@dataclass(frozen=True, eq=False)
class Columns:
    values: np.ndarray  #: (rows, the columns that were asked for)
    damaged: int  #: lines that were left out, with rows after them
    first_damage: str  #: which line, and why
    cut: bool  #: the lines after the last row were unreadable


def blocks_of_lines(path: Path, size: int = _BLOCK_CHARACTERS) -> Iterator[list[str]]:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        rest = ""
        while text := file.read(size):
            *lines, rest = (rest + text).split("\n")
            rest = rest[:_LONGEST_LINE]
            yield lines
        yield [rest]


def _is_numbers(cells: Sequence[str]) -> bool:
    """Whether they are a sample, and not names or a title."""
    filled = [cell for cell in cells if cell.casefold() not in MISSING]
    count = sum(parse_number(c) is not None or bool(_HEAVY_NUMBER.fullmatch(c)) for c in filled)
    return 2 * count >= len(filled) > 0 and not _is_comment(cells[0])


def _is_comment(cell: str) -> bool:
    return cell.startswith(_COMMENT) and not _FAILED_FORMULA.fullmatch(cell)


def read_layout(path: Path) -> Layout:
    lines: list[str] = []
    for _, block in zip(range(16), blocks_of_lines(path, _LONGEST_LINE), strict=False):
        if len(lines := lines + block) > _HEAD_LINES:
            break
    lines = lines[:_HEAD_LINES]
    last = [line for line in lines if re.search(r"\d", line) and not line.startswith(_COMMENT)][-9:]
    spaced = [_SPACED_COMMA] * (2 * sum(bool(_SPACED_ROW.match(line)) for line in last) > len(last))
    for separator in (*spaced, *SEPARATORS):
        tried = [_cells(line, separator) for line in last]
        widths = [len(cells) for cells in tried if len(cells) > 1 and _is_numbers(cells)]
        if 2 * len(widths) > len(last) or (widths and len(last) < 5):
            break
    else:
        return Layout(path, tuple(lines))
    table = [_cells(line, separator) for line in lines]
    numeric = [index for index, cells in enumerate(table) if len(cells) > 1 and _is_numbers(cells)]
    (width, _), *_ = Counter(len(table[index]) for index in numeric[-100:]).most_common(1)
    # A spreadsheet pads a title such as "Rate,250" to the table's width.
    filled = {index: sum(map(bool, table[index])) for index in numeric}
    usual = np.median(list(filled.values()))
    numeric = [
        index
        for index in numeric
        if 2 * filled[index] > usual
        and (filled[index] >= usual or parse_number(table[index][0] or "0") is not None)
    ]
    above = [cells for cells in table[: numeric[0]] if set(cells) - MISSING]
    header, units = _names_and_units(above, width)
    if not header and _is_numbering(table[numeric[0]]) and len(numeric) > 1:
        header = tuple(table[numeric.pop(0)])
    width = max(width, len(header))
    rows = [(table[index] + [""] * width)[:width] for index in numeric]
    header = (*header, *[""] * (width - len(header))) if header else ()
    return Layout(path, tuple(lines), separator, numeric[0], tuple(rows), header, units)


def _cells(line: str, separator: str) -> list[str]:
    return line.strip().split(separator) if len(separator) > 1 else split_cells(line, separator)


def _is_numbering(cells: list[str]) -> bool:
    """A header such as pandas gives to columns without names, perhaps with a label's after it."""
    numbers = [cell for cell in cells if parse_number(cell) is not None]
    counts = ([str(first + n) for n in range(len(numbers))] for first in (0, 1))
    return len(numbers) > 2 and numbers in counts


def _names_and_units(above: list[list[str]], width: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
    def fits(cells: list[str]) -> bool:
        return 4 * sum(map(bool, cells)) >= 3 * width - 1 and abs(len(cells) - width) <= 2

    rows = [(cells[0].lstrip("#% "), *cells[1:]) for cells in above if fits(cells)]
    units = above[-1] if above else []
    if any(map(_UNIT.fullmatch, units)):
        named = rows[: len(rows) - fits(units)]
        if named:
            return named[-1], tuple(cell.strip("()[]") for cell in units)
    return (rows[-1] if rows else ()), ()


def read_columns(
    layout: Layout,
    numbers: Sequence[int],
    texts: Mapping[int, Convert] | None = None,
    widths: Collection[int] = (),
) -> Columns:
    """The `numbers` columns, then the `texts` as converted. `widths` are others a row may have."""
    if layout.width > MOST_COLUMNS:
        raise MubridgeError(
            f"{layout.path.name} has {layout.width} columns. Save it with a row for each sample "
            "and a column for each channel."
        )
    parser = _Parser(layout, numbers, texts or {}, widths)
    values = np.empty((_most_rows(layout.path, len(numbers)), len(numbers) + len(parser.texts)))
    rows = line = damaged = pending = 0
    first_damage = ""
    for lines in blocks_of_lines(layout.path):
        skipped = min(max(layout.first - line, 0), len(lines))
        block, last_good, faults = parser(lines[skipped:])
        block = block[: len(values) - rows]  # it may still be growing
        values[rows : rows + len(block)] = block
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
    return Columns(values[:rows], damaged, first_damage, pending > 0)


def _most_rows(path: Path, columns: int) -> int:
    with path.open(encoding="latin-1") as file:
        lines = sum(text.count("\n") for text in iter(lambda: file.read(_BLOCK_CHARACTERS), ""))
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

    def __call__(self, lines: list[str]) -> tuple[np.ndarray, int, dict[int, str]]:
        """The rows; the index of the last one's line; and what is wrong with other lines."""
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
            if right < column and len(self._widths) == 1:
                cells = [line.rsplit(separator, right + 1)[1] for line in kept]
            else:
                cells = [line.split(separator, column + 1)[column] for line in kept]
            values = np.column_stack([values, convert(cells)])
        return values, int(np.flatnonzero(good).max(initial=-1)), faults

    def _unquoted(self, lines: list[str]) -> tuple[list[str], str]:
        """Lines that a plain split at the returned separator takes apart."""
        separator = self._layout.separator
        if separator == _SPACED_COMMA:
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
        if any(map(str.startswith, lines, repeat(_COMMENT))):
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
        if _is_comment(first):
            return True
        bare = [first, *(cell.strip(" \0\x1a") for cell in cells[1:])]
        header = self._layout.header
        return not "".join(bare).strip("\0\x1a") or (bool(header) and bare[:3] == list(header[:3]))


def pick_column(layout: Layout, typed: str) -> int:
    """By its name, or by its number from 1."""
    typed, names = str(typed), [column_name(name) for name in layout.header]
    if column_name(typed) in names:
        return names.index(column_name(typed))
    if typed.isdecimal() and 1 <= int(typed) <= layout.width:
        return int(typed) - 1
    has = ", ".join(layout.header) or f"{layout.width} columns without names"
    raise MubridgeError(
        f"{layout.path.name} has no column {typed}. It has {has}. Give --label-column a name, or a "
        "number from 1."
    )
