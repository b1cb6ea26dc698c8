"""Where mubridge keeps a user's files unless told otherwise."""

import os
from pathlib import Path


def data_folder() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "mubridge"


def make_private(folder: Path) -> None:
    """Create it and its parents, each for its owner alone."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(0o700, exist_ok=True)
