"""The progress bar of every long command."""

import sys

from tqdm import tqdm

_SLOW_SECONDS = 2


def progress_bar(total: float, text: str, shown: bool, delay_s: float = 0) -> tqdm:
    return tqdm(
        total=total,
        desc=text,
        bar_format="{desc}: {percentage:3.0f}% |{bar:30}| {elapsed}, {remaining} left",
        disable=not shown,
        mininterval=0.2 if sys.stderr.isatty() else 10,
        delay=delay_s,
    )


def bar_if_slow(total: float, text: str, shown: bool) -> tqdm:
    """For work that is usually over at once."""
    return progress_bar(total, text, shown, _SLOW_SECONDS)
