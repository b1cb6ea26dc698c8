"""How a long table of numbers in text is laid out, from its first lines."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mubridge.errors import MubridgeError
from mubridge_host.tables import MISSING, SEPARATORS, column_name, parse_number, split_cells

BLOCK_CHARACTERS = 2**19
_LONGEST_LINE = 2**16
_HEAD_LINES = 300
COMMENT = ("%", "#")
# Until version 5, the OpenBCI GUI wrote numbers as the computer's language does.
SPACED_COMMA = ", "
_SPACED_ROW = re.compile(r"(-?\d+(,\d+)?, )(-?\d+,\d+, )")
_HEAVY_NUMBER = re.compile(r"\s*[-+]?\d{1,3}([,.' \xa0\u202f]\d{3})+[.,]\d+\s*")

_UNIT = re.compile(r"[(\[]?([mnu\xb5\u03bc]?v|\w*volts?|m?s|sec)[)\]]?", re.IGNORECASE)
_FAILED_FORMULA = re.compile(r"#[A-Z/0]+[!?]|#N/A")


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


def blocks_of_lines(path: Path, size: int = BLOCK_CHARACTERS) -> Iterator[list[str]]:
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
    return 2 * count >= len(filled) > 0 and not is_comment(cells[0])


def is_comment(cell: str) -> bool:
    return cell.startswith(COMMENT) and not _FAILED_FORMULA.fullmatch(cell)


def read_layout(path: Path) -> Layout:
    lines: list[str] = []
    for _, block in zip(range(16), blocks_of_lines(path, _LONGEST_LINE), strict=False):
        if len(lines := lines + block) > _HEAD_LINES:
            break
    lines = lines[:_HEAD_LINES]
    last = [line for line in lines if re.search(r"\d", line) and not line.startswith(COMMENT)][-9:]
    spaced = [SPACED_COMMA] * (2 * sum(bool(_SPACED_ROW.match(line)) for line in last) > len(last))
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
    # Without a header, nothing says that a line of another width has the same columns.
    alike = [index for index in numeric if header or len(table[index]) == width] or numeric
    rows = [(table[index] + [""] * width)[:width] for index in alike]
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
