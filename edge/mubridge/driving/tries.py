"""The day's limit on failed checks, and how `run` counts them from one start to the next."""

import hashlib
import secrets
from datetime import date
from pathlib import Path

from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.folders import data_folder, make_private

#: A rider with too many unwanted commands would pass in the end, if they could go on trying.
MOST_CHECKS = 3
USED_UP = f"That is {MOST_CHECKS} checks today. Calibrate again, or try tomorrow."


def went_badly(efforts: int, hits: int, unwanted: int) -> bool:
    """Such a check costs a try unless it passes, also if it is broken off."""
    return hits < efforts or unwanted > 0


class Tries:
    """Each is an empty file, so that a kill cannot tear it and the loop waits for no sync."""

    def __init__(self, bundle: Bundle, scheme: str) -> None:
        self._folder = data_folder() / "failed-checks"
        self._model = f"{scheme}_{hashlib.sha256(bundle.to_bytes()).hexdigest()[:16]}"
        self._spent: Path | None = None

    @property
    def _today(self) -> str:
        return f"{date.today()}_{self._model}"

    @property
    def are_used_up(self) -> bool:
        return len([*self._folder.glob(f"{self._today}_*")]) >= MOST_CHECKS

    def spend(self) -> None:
        """Once, however often it is called, until `refund`."""
        if self._spent:
            return
        path = self._folder / f"{self._today}_{secrets.token_hex(4)}"
        try:
            make_private(self._folder)
            path.touch(0o600)
        except OSError as error:
            raise MubridgeError(
                f"Cannot count this check in {self._folder}: {error.strerror}. "
                "Free some space there, or make it writable."
            ) from error
        self._spent = path

    def refund(self) -> None:
        if self._spent:
            self._spent.unlink(missing_ok=True)
        self._spent = None
