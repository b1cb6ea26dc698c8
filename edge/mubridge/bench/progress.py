"""The bar that `bench` shows. Its work is paced, so the bar follows the clock."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

# Rare, and out of step with the hops: drawn from the timed loops, it would show in their p99.
_TICK_SECONDS = 0.97
_STEPS = 1000


@contextmanager
def progress_bar(total_seconds: float) -> Iterator[Callable[[float], None]]:
    """Yields what to call with each part's expected seconds, as it begins.

    The bar waits at the end of a part that takes longer. A log gets only the label.
    """
    reached = part_end = 0.0
    ended = threading.Event()

    def begin(seconds: float) -> None:
        nonlocal reached, part_end
        reached, part_end = part_end, part_end + seconds

    def follow_the_clock() -> None:
        nonlocal reached
        while not ended.wait(_TICK_SECONDS):
            reached = min(reached + _TICK_SECONDS, part_end)
            bar.update(max(0, int((_STEPS - 1) * reached / total_seconds) - bar.pos))

    label = f"Measuring for about {total_seconds:.0f} s"
    with click.progressbar(length=_STEPS, label=label, width=30, file=sys.stderr) as bar:
        thread = threading.Thread(target=follow_the_clock, daemon=True)
        thread.start()
        try:
            yield begin
        finally:
            ended.set()
            thread.join()
        bar.update(_STEPS - bar.pos)
