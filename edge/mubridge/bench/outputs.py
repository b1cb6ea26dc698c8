"""The files that `bench` writes. A name's ending chooses its format."""

from collections.abc import Callable, Sequence
from pathlib import Path

from mubridge.atomic import atomic_write, check_output
from mubridge.bench.result import Result
from mubridge.bench.stored import to_json
from mubridge.bench.table import to_csv
from mubridge.errors import MubridgeError

Format = Callable[[Sequence[Result]], str]


def format_for(path: Path, inputs: Sequence[Path] = ()) -> Format:
    """Also refuses a path that cannot be written, so call it before measuring."""
    check_output(path, inputs)
    match path.suffix.lower():
        case ".json":
            return to_json
        case ".csv":
            return to_csv
        case ".html" | ".htm":
            from mubridge.bench.page import to_html

            return to_html
    raise MubridgeError(f"Cannot write {path}: give a name that ends in .json, .csv or .html.")


def write(results: Sequence[Result], path: Path) -> None:
    text = format_for(path)(results)
    with atomic_write(path) as file:
        file.write(text.encode())
