"""Keeps the samples of the files that were parsed last, so that many can be open at once."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mubridge.errors import MubridgeError
from mubridge_host.readers.contents import Contents
from mubridge_host.readers.hints import Hints
from mubridge_host.readers.rows import Rows

MOST_BYTES = 2**27  # the last file is kept whatever its size

Read = Callable[[Path, Hints], Contents]
_kept: "OrderedDict[_Parsed, Contents]" = OrderedDict()
_lock = threading.Lock()


@dataclass(frozen=True)
class _Parsed:
    """The signal of a file, which is parsed again if it is no longer kept."""

    parse: Read
    path: Path
    hints: Hints
    version: tuple[int, ...]

    def contents(self) -> Contents:
        with _lock:
            if self not in _kept:
                if _version(self.path) != self.version:
                    raise MubridgeError(f"{self.path.name} changed while in use. Try again.")
                _make_room(0)
                _kept[self] = self.parse(self.path, self.hints)
                _make_room(1)
            _kept.move_to_end(self)
            return _kept[self]

    def read(self, columns: np.ndarray, start: int, stop: int) -> np.ndarray:
        return self.contents().signal.read(columns, start, stop)

    def counters(self, start: int, stop: int) -> np.ndarray:
        return self.contents().signal.counters(start, stop)


def _version(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _make_room(spared: int) -> None:
    def size(contents: Contents) -> int:
        return contents.signal.values.nbytes if isinstance(contents.signal, Rows) else 0

    while len(_kept) > spared and sum(map(size, _kept.values())) > MOST_BYTES:
        _kept.popitem(last=False)


def kept(parse: Read, path: Path, hints: Hints) -> Contents:
    signal = _Parsed(parse, path.absolute(), hints, _version(path))
    return replace(signal.contents(), signal=signal)
