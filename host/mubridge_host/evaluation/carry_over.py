"""What one fold has read, kept for the next fold that the same process runs.

Neighbouring folds share most of their files. Only what the last fold used is kept, so memory
does not grow with the number of folds.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from mubridge_host.evaluation.resume import digest
from mubridge_host.evaluation.survey import Entry

_Result = TypeVar("_Result")
_earlier: dict[str, Any] = {}
_current: dict[str, Any] = {}


def begin_fold() -> None:
    _earlier.clear()
    _earlier.update(_current)
    _current.clear()


def forget() -> None:
    _earlier.clear()
    _current.clear()


def carried(read: Callable[..., _Result], entries: Sequence[Entry], *others: Any) -> _Result:
    """`read(entries, *others)`. A file that has been touched is read, and so checked, again."""
    touched = [entry.path.is_file() and entry.path.stat().st_mtime_ns for entry in entries]
    key = digest(read.__name__, entries, touched, others)
    if key not in _current:
        _current[key] = _earlier.pop(key) if key in _earlier else read(entries, *others)
    return _current[key]
