"""The wheels that mubridge needs on another computer.

uv chooses them, since pip reads environment markers as the computer that it runs on. pip fetches
them, since uv keeps no wheels.
"""

import sys
import tempfile
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from subprocess import PIPE, Popen

from mubridge.errors import MubridgeError
from mubridge.installer.targets import Platform
from mubridge_host.progress import progress_bar

# A kit deploys nothing itself, and BrainFlow's wheel has no library for ARM Linux.
_NOT_FETCHED = ("mubridge", "pip", "uv", "brainflow")
_INSTALLER = "installer>=0.7,<2"
_OLDEST_GLIBC = 17


def resolve(own_wheel: Path, extras: Sequence[str], platform: Platform) -> list[str]:
    import uv  # not at the top, since a kit has this package too

    wanted = f"mubridge[{','.join(extras)}] @ {own_wheel.resolve().as_uri()}\n{_INSTALLER}"
    command = [uv.find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
    command += ["--python", sys.executable, "--python-version", platform.python]
    command += ["--python-platform", f"{platform.machine}-manylinux_2_{platform.glibc}"]
    command += ["--only-binary=:all:", *(f"--no-emit-package={name}" for name in _NOT_FETCHED)]
    pins: list[str] = []
    _run(command, wanted, "UV_DEFAULT_INDEX", pins.append)
    return pins


def fetch(own_wheel: Path, extras: Sequence[str], platform: Platform, progress: bool) -> None:
    """Into the folder that has mubridge's own."""
    pins = resolve(own_wheel, extras, platform)
    tags = [f"manylinux_2_{glibc}" for glibc in range(platform.glibc, _OLDEST_GLIBC - 1, -1)]
    command = [sys.executable, "-m", "pip", "download", "--no-deps", *pins]
    command += [f"--platform={tag}_{platform.machine}" for tag in (*tags, "manylinux2014")]
    command += ["--python-version", platform.python, "--implementation=cp", "--only-binary=:all:"]
    command += ["--disable-pip-version-check", "--dest", str(own_wheel.parent.resolve())]
    # uv has checked each wheel's oldest Python. Like uv, set aside guesses at its newest.
    command.append("--ignore-requires-python")
    with progress_bar(2 * len(pins), "Fetching wheels", progress) as bar:
        _run(command, "", "PIP_INDEX_URL", lambda line: bar.update(_steps_begun(line)))


def _steps_begun(line: str) -> int:
    """pip looks every wheel up, then fetches each. One on this computer takes a single line."""
    if line.startswith("Processing "):
        return 2
    is_fetch = line.startswith(("Downloading ", "Using cached ")) and ".metadata" not in line
    return int(is_fetch or line.startswith("Collecting "))


def _run(command: list[str], text: str, index_variable: str, hear: Callable[[str], object]) -> None:
    """`hear` gets each line of its output as it comes."""
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        # From the root, so that no project's settings apply.
        with Popen(command, stdin=PIPE, stdout=PIPE, stderr=errors, text=True, cwd="/") as process:
            assert process.stdin and process.stdout
            try:
                with process.stdin:
                    process.stdin.write(text)
                for line in process.stdout:
                    hear(line.strip())
            except KeyboardInterrupt:  # or it would write into a folder that is being deleted
                process.kill()
                raise
        errors.seek(0)
        lines = [line for line in errors if not line.startswith("WARNING")]
    if process.returncode:
        cause = textwrap.shorten(" ".join(lines), 500).rstrip(".")
        raise MubridgeError(
            f"Cannot get the kit's wheels: {cause}. Check this computer's network and free space, "
            f"or name a mirror in {index_variable}."
        )
