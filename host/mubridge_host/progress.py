"""The progress bar of every long command."""

import sys

from tqdm import tqdm


def progress_bar(total: int, text: str, shown: bool) -> tqdm:
    return tqdm(
        total=total,
        desc=text,
        bar_format="{desc}: {percentage:3.0f}% |{bar:30}| {elapsed}, {remaining} left",
        disable=not shown,
        mininterval=0.2 if sys.stderr.isatty() else 10,
    )
