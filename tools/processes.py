"""What a whole process costs, on one thread."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

MUBRIDGE = (sys.executable, "-m", "mubridge")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# A child's peak starts at its parent's, so a bare interpreter stands between us and the command.
_WATCHER = """
import os, subprocess, sys, time
began = time.monotonic()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)
print(f"\\n{used.ru_utime + used.ru_stime} {time.monotonic() - began} {used.ru_maxrss * 1024e-6}")
sys.exit(bool(status))
"""


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    wall_s: float
    megabytes: float
    output: str


def measure(arguments: Sequence[object], folder: Path | None = None) -> Cost:
    """Runs it in `folder`, with these tools importable."""
    words = list(map(str, arguments))
    done = subprocess.run(
        [sys.executable, "-S", "-c", _WATCHER, *words],
        cwd=folder,
        env={**os.environ, **_ONE_THREAD, "PYTHONPATH": str(Path(__file__).parent)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise click.ClickException(f"{' '.join(words)} failed:\n{done.stderr}")
    output, _, cost = done.stdout.rstrip().rpartition("\n")
    cpu_s, wall_s, megabytes = map(float, cost.split())
    return Cost(cpu_s, wall_s, megabytes, output)
