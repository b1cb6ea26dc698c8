"""Bounds on a tree that is recorded into with nobody watching."""

import os
import shutil
import tempfile
from pathlib import Path

from mubridge.folders import make_private

MB = 10**6
_LEAST_BYTES = MB // 10  # with less room, a new recording would be all but empty


class Allowance:
    """At a bound, recording stops and `refusal` says why. Nothing is deleted to make room."""

    def __init__(self, root: Path, limit_mb: float, keep_free_mb: float) -> None:
        self._root, self._limit_mb, self._keep_free_mb = root, limit_mb, keep_free_mb
        self._used = 0
        self.refusal = ""
        #: A run stays in memory for this long, and is not written if an error ends it first.
        self.probation_seconds = 0.0

    def measure(self) -> None:
        """Start afresh from what is on the disk."""
        self.refusal = ""
        try:
            make_private(self._root)
            tempfile.TemporaryFile(dir=self._root).close()
            self._used = sum(
                Path(folder, name).lstat().st_size
                for folder, _, names in os.walk(self._root)
                for name in names
            )
            self.spend(_LEAST_BYTES)
            self._used -= _LEAST_BYTES
        except OSError as error:
            self.fail(error)

    def spend(self, size: int) -> bool:
        """Whether that many more bytes may be written."""
        self._used += size
        if self._used >= self._limit_mb * MB:
            self._refuse(f"has reached its limit of {self._limit_mb:g} MB")
        elif shutil.disk_usage(self._root).free - size < self._keep_free_mb * MB:
            self._refuse(f"is on a disk with under {self._keep_free_mb:g} MB free")
        return not self.refusal

    def fail(self, error: OSError) -> None:
        self._refuse(f"cannot be written ({error.strerror})", "Check the disk")

    def _refuse(self, problem: str, remedy: str = "Move recordings elsewhere") -> None:
        self.refusal = (
            f"NOT RECORDING: {self._root} {problem}. Nothing was deleted, and decoding goes on. "
            f"{remedy}, then restart the service."
        )
