"""Readers of recordings. A format is a module with `read(path, hints)`, and a line in `FORMATS`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from mubridge.errors import MubridgeError
from mubridge_host.readers import text, through_mne, xdf
from mubridge_host.readers.contents import Contents
from mubridge_host.readers.hints import Hints
from mubridge_host.readers.keeping import Read, kept


@dataclass(frozen=True)
class Format:
    endings: tuple[str, ...]
    read: Read
    is_parsed_whole: bool = False
    #: For endings that other files have too.
    is_recording: Callable[[Path], bool] = lambda _: True

    def __call__(self, path: Path, hints: Hints) -> Contents:
        with through_mne.explained(path.name):
            return self.read(path, hints)


#: Of two files in a folder that differ only in their endings, the earlier format is taken.
FORMATS = (
    Format((".edf", ".bdf", ".gdf", ".fif", ".fif.gz", ".vhdr"), through_mne.read),
    Format((".set",), through_mne.read),
    Format((".xdf", ".xdfz", ".xdf.gz"), xdf.read, True),
    Format((".txt", ".csv", ".tsv"), text.read, True, text.is_recording),
)
SUFFIXES = tuple(ending for own in FORMATS for ending in own.endings)
_OPENED_THROUGH = {".eeg": ".vhdr", ".vmrk": ".vhdr", ".fdt": ".set"}


def format_of(path: Path) -> Format | None:
    return next((own for own in FORMATS if path.name.lower().endswith(own.endings)), None)


def stem_of(name: str) -> str:
    ending = next((own for own in SUFFIXES if name.lower().endswith(own)), "")
    return name[: len(name) - len(ending)]


def is_recording(path: Path) -> bool:
    found = format_of(path)
    return bool(found and found.is_recording(path))


def read(path: Path, hints: Hints) -> Contents:
    if not path.is_file():
        raise MubridgeError(f"There is no file {path}. Check the name.")
    if ending := _OPENED_THROUGH.get(path.suffix.lower()):
        raise MubridgeError(f"Cannot read {path} alone. Give its {path.with_suffix(ending).name}.")
    if not (found := format_of(path)):
        raise MubridgeError(
            f"Cannot read {path}: give an EDF, BDF, GDF, FIF or XDF file, BrainVision's .vhdr, "
            "EEGLAB's .set, or text that ends in .txt, .csv or .tsv."
        )
    return kept(found, path, hints) if found.is_parsed_whole else found(path, hints)
