"""What the installer shows while it works."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

_Item = TypeVar("_Item")
_WIDTH = 30


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def with_bar(items: Sequence[_Item], text: str) -> Iterator[_Item]:
    """tqdm is not installed yet. A log gets only the text."""
    if not sys.stderr.isatty():
        say(f"{text}.")
        yield from items
        return
    try:
        for done in range(len(items) + 1):
            bar = "#" * (_WIDTH * done // max(1, len(items)))
            say(f"\r{text} [{bar:{_WIDTH}}] {done} of {len(items)}", end="")
            yield from items[done : done + 1]
    finally:
        say("")
