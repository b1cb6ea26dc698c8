"""Disk space that is set aside, so that a session can end whole when the disk fills."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from mubridge.errors import MubridgeError

BYTES = 4 * 2**20
_Result = TypeVar("_Result")


class Reserve:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "reserve"
        self.spent = False

    def set_aside(self, needed_bytes: int) -> None:
        """Refuses unless that much is free besides."""
        held = self._path.stat().st_size if self._path.exists() else 0
        if shutil.disk_usage(self._path.parent).free + held < BYTES + needed_bytes:
            raise MubridgeError(
                "The kit's storage is too full for this. Under Progress, make a backup and then "
                "delete the EEG recordings."
            )
        with self._path.open("ab") as file:
            os.posix_fallocate(file.fileno(), 0, BYTES)

    def persist(self, write: Callable[[], _Result]) -> _Result:
        try:
            return write()
        except (OSError, MubridgeError):
            if self.spent or shutil.disk_usage(self._path.parent).free >= BYTES:
                raise
        self.spent = True
        self._path.unlink(missing_ok=True)
        return write()
