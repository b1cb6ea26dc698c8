"""Files that appear whole or not at all."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from mubridge.errors import MubridgeError

_RECORDINGS = (
    *(".edf", ".bdf", ".gdf", ".fif", ".fif.gz", ".vhdr", ".vmrk", ".eeg", ".set", ".fdt"),
    *(".xdf", ".xdfz", ".xdf.gz"),
)
# How a board's text files start: with the GUI's title, an SD card's stamp, or a row of numbers.
_BOARD_TEXT = re.compile(rb"%(OpenBCI|OBCI|STOP AT)|(-?\d+\.\d{6}[\t,]){8}")


def _is_recording(path: Path) -> bool:
    if path.name.lower().endswith(_RECORDINGS):
        return True
    with suppress(PermissionError), path.open("rb") as file:
        return bool(_BOARD_TEXT.match(file.read(256)))
    return False


def check_output(path: Path, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse, before any long work, a path that cannot be written or that holds an input."""
    if not path.parent.is_dir():
        raise MubridgeError(f"Cannot write {path}: there is no folder {path.parent}. Create it.")
    if not os.access(path.parent, os.W_OK):
        raise MubridgeError(f"Cannot write {path}: its folder is read-only. Choose another.")
    if path.exists() and not path.is_file():
        raise MubridgeError(f"Cannot write {path}: it is not a plain file. Give a file name.")
    if path.resolve() in {Path(source).resolve() for source in inputs}:
        raise MubridgeError(f"Cannot write {path}: it is one of the inputs. Choose another name.")
    if path.exists() and _is_recording(path):
        raise MubridgeError(f"Cannot write {path}: it is a recording. Choose another name.")


def refuse_bundle_name(path: Path) -> None:
    """For a table of decisions, which must never replace a bundle or a network."""
    if path.suffix.lower() in (".onnx", ".tflite"):
        raise MubridgeError(f"{path} is a network's name. Give a .csv file.")
    if path.suffix.lower() == ".mubridge":
        raise MubridgeError(f"{path} is a bundle's name. Give a .csv file.")


@contextmanager
def replacing(path: Path, mode: str = "wb", **options: Any) -> Iterator[IO[Any]]:
    """`atomic_write`, for a caller that explains an OSError itself."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open(mode, **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_write(path: Path, mode: str = "wb", **options: Any) -> Iterator[IO[Any]]:
    check_output(path)
    try:
        with replacing(path, mode, **options) as file:
            yield file
    except OSError as error:
        raise MubridgeError(
            f"Cannot write {path}: {error.strerror}. Free some space, or choose another folder."
        ) from error
