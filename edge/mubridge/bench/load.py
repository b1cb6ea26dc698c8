"""Busy processes, to show how the runtime fares beside other work."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# Each watches its parent, and so ends even if that is killed outright.
_SPIN = """
import os, sys
while os.getppid() == int(sys.argv[1]):
    sum(range(200_000))
"""


@contextmanager
def busy_processes(count: int) -> Iterator[list[int]]:
    """Yields their ids."""
    command = [sys.executable, "-I", "-S", "-c", _SPIN, str(os.getpid())]
    quiet = subprocess.DEVNULL
    with ExitStack() as stack:
        ids = []
        for _ in range(count):
            process = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)
            stack.enter_context(process)
            stack.callback(process.kill)
            ids.append(process.pid)
        yield ids
