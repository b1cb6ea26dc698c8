"""What an analysis found, and how it is saved: one HTML page, CSV tables and SVG figures."""

import csv
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

from markupsafe import Markup

from mubridge.atomic import atomic_write, check_output
from mubridge.errors import MubridgeError
from mubridge.spreadsheet import as_text
from mubridge_host.analysis.statistics import FDR
from mubridge_host.report.pages import render
from mubridge_host.report.svg import standalone

FORMAT_VERSION = 1
REPORT, INDEX = "report.html", "results.json"
SIMULATED = "These people are simulated. Nothing here is evidence about real EEG."
_OWN_FILE = re.compile(r"[a-z0-9-]+\.(csv|svg|html)")
_SIGNIFICANT_DIGITS = {"p", "q", "spread_p", "spread_q"}


@dataclass(frozen=True)
class Table:
    name: str  #: of its CSV file
    rows: Sequence[Mapping[str, Any]]
    caption: str = ""  #: without one it is in the CSV files alone
    is_printed: bool = False

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows for column in row))

    @property
    def shown(self) -> dict[str, str]:
        """The columns that hold something, with their headings."""
        filled = [c for c in self.columns if any(_text(c, row.get(c)) for row in self.rows)]
        words = {"percent": "%", "sd": "SD", "db": "dB", "f1": "F1", "snr": "SNR"}
        return {c: " ".join(words.get(word, word) for word in c.split("_")) for c in filled}

    def lines(self) -> Iterator[tuple[bool, list[str]]]:
        """Each row as text, and whether it is a discovery."""
        columns = self.shown
        for row in self.rows:
            yield row.get("q", 1) < FDR, [_text(column, row.get(column)) for column in columns]

    def __str__(self) -> str:
        lines = [list(self.shown.values()), *(cells for _, cells in self.lines())]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


@dataclass(frozen=True)
class Picture:
    name: str
    draw: Callable[[], Markup]  #: called late, since a program may want the tables alone
    caption: str

    @cached_property
    def svg(self) -> Markup:
        return self.draw()


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[str | Table | Picture]


@dataclass(frozen=True)
class Results:
    title: str
    is_simulated: bool
    notes: Sequence[str]  #: what was substituted or left out, and what must qualify the figures
    sections: Sequence[Section]

    @property
    def tables(self) -> dict[str, list[Mapping[str, Any]]]:
        return {part.name: list(part.rows) for part in self._parts() if isinstance(part, Table)}

    def _parts(self) -> list[str | Table | Picture]:
        return [part for section in self.sections for part in section.parts]

    def summary(self) -> str:
        tables = [part for part in self._parts() if isinstance(part, Table) and part.is_printed]
        notes = [SIMULATED] * self.is_simulated + list(self.notes)
        texts = [self.title, *(str(table) for table in tables if table.rows), "\n".join(notes)]
        return "\n\n".join(filter(None, texts))

    def save(self, folder: str | Path) -> Path:
        """Replaces earlier results of the same analysis. Returns the report's path."""
        folder = Path(folder)
        earlier = check_folder(folder, self.title)
        files = {REPORT: render("analysis/page.html", results=self, simulated=SIMULATED)}
        for part in self._parts():
            if isinstance(part, Picture):
                files[f"{part.name}.svg"] = standalone(part.svg)
        tables = {f"{name}.csv": Table(name, rows) for name, rows in self.tables.items() if rows}

        def write_index(names: Sequence[str]) -> None:
            index = {"format": FORMAT_VERSION, "mubridge": metadata.version("mubridge")}
            index |= {"title": self.title, "simulated": self.is_simulated, "notes": self.notes}
            with atomic_write(folder / INDEX, "w") as file:
                json.dump({**index, "files": sorted({*names})}, file, indent=1)

        folder.mkdir(exist_ok=True)
        write_index([*earlier, *files, *tables])  # so that a save that is cut short can be redone
        options = {"encoding": "utf-8", "errors": "replace", "newline": ""}
        for name, text in files.items():
            with atomic_write(folder / name, "w", **options) as file:
                file.write(text)
        for name, table in tables.items():
            with atomic_write(folder / name, "w", **options) as file:
                writer = csv.DictWriter(file, table.columns)
                writer.writeheader()
                writer.writerows({k: _cell(v) for k, v in row.items()} for row in table.rows)
        for name in {*earlier} - {*files, *tables}:
            (folder / name).unlink(missing_ok=True)
        write_index([*files, *tables])
        return folder / REPORT


def check_folder(folder: Path, title: str) -> list[str]:
    """Refuses, before the long work, a folder whose files would be lost or mixed with these.

    Returns the files of the same analysis that it holds.
    """
    if folder.suffix.lower() in (".html", ".csv") or (folder.exists() and not folder.is_dir()):
        raise MubridgeError(f"{folder} is a file's name. Give a folder for the report and tables.")
    check_output(folder / REPORT if folder.exists() else folder)
    if not folder.exists() or not any(folder.iterdir()):
        return []
    try:
        index = json.loads((folder / INDEX).read_bytes())
        if index["title"] == title:
            return list(filter(_OWN_FILE.fullmatch, index["files"]))
    except (OSError, ValueError, KeyError, TypeError):
        pass
    raise MubridgeError(f"{folder} holds other files than this analysis's. Give a new folder.")


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _cell(value: Any) -> Any:
    if _is_blank(value):
        return ""
    return f"{value:.6g}" if isinstance(value, float) else as_text(value)


def _text(column: str, value: Any) -> str:
    if _is_blank(value):
        return ""
    if not isinstance(value, float):
        return "".join(filter(str.isprintable, str(value)))
    if column in _SIGNIFICANT_DIGITS:
        return f"{value:.2g}"
    digits = 1 if column.endswith("percent") else 2
    return f"{round(value, digits) + 0.0:.{digits}f}"  # the sum drops the sign of -0
