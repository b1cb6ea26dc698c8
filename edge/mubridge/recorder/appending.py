"""A file that grows by whole records, each batch safe on the disk before the next."""

import os
from contextlib import suppress
from pathlib import Path

_LONGEST_LINE = 4096


class AppendedFile:
    """`write` only gathers. A `commit` that fails leaves the file as it was, and may be retried."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._size = 0
        self._gathered = bytearray()

    def write(self, data: str | bytes) -> None:
        self._gathered += data.encode() if isinstance(data, str) else data

    @property
    def pending(self) -> int:
        return len(self._gathered)

    def commit(self) -> None:
        if not self._gathered:
            return
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            done = 0
            while done < len(self._gathered):
                done += os.pwrite(self._descriptor, self._gathered[done:], self._size + done)
            os.fsync(self._descriptor)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._descriptor, self._size)
            raise
        self._size += done
        self._gathered.clear()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def drop_broken_line(path: Path) -> None:
    """A power cut can leave half a line at the end of a text file."""
    with path.open("r+b") as file:
        start = file.seek(max(0, path.stat().st_size - _LONGEST_LINE))
        file.truncate(start + file.read().rfind(b"\n") + 1)
