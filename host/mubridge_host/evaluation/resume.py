"""Finished folds, kept under a hash of everything that went into them."""

import hashlib
import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from mubridge.atomic import atomic_write
from mubridge_host.evaluation.table import Row

_LIBRARIES = ("ai-edge-litert", "mne", "numpy", "pyriemann", "scikit-learn", "scipy", "torch")


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()


def digest_files(paths: Iterable[Path]) -> str:
    return digest(*(hashlib.sha256(path.read_bytes()).digest() for path in sorted(paths)))


def package_sources(name: str) -> list[Path]:
    """The Python files of the top-level package that holds the imported module `name`."""
    package = sys.modules.get(name.partition(".")[0])
    folders, file = getattr(package, "__path__", []), getattr(package, "__file__", None)
    found = [path for folder in folders for path in Path(folder).rglob("*.py")]
    return found or ([Path(file)] if file and Path(file).is_file() else [])


def software() -> str:
    """The source counts as well as the version, since a checkout changes between releases."""
    versions = [
        [found.version for found in metadata.distributions(name=name)][:1]
        for name in ("mubridge", *_LIBRARIES)
    ]
    return digest(
        versions, digest_files(package_sources("mubridge") + package_sources("mubridge_host"))
    )


class Store:
    """A file for each fold, beside the table. Without a table nothing is kept."""

    def __init__(self, table: Path | None) -> None:
        self._folder = table and table.with_name(f"{table.name}.folds")

    def load(self, key: str) -> list[Row] | None:
        if not self._folder:
            return None
        try:
            return [Row(**row) for row in json.loads((self._folder / f"{key}.json").read_bytes())]
        except (OSError, ValueError, TypeError):
            return None

    def save(self, key: str, rows: Sequence[Row]) -> None:
        # A failure may have been the machine's, so it is tried again.
        if self._folder and not any(row.error for row in rows):
            self._folder.mkdir(exist_ok=True)
            with atomic_write(self._folder / f"{key}.json", "w") as file:
                json.dump([asdict(row) for row in rows], file)
