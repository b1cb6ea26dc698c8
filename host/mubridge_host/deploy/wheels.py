"""The wheels that mubridge needs on another computer.

uv chooses them, since pip reads environment markers as the computer that it runs on. pip fetches
them, since uv keeps no wheels.
"""

import subprocess
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path

from mubridge.errors import MubridgeError
from mubridge.installer.targets import Platform

_NOT_FETCHED = ("mubridge", "pip", "uv")  # a kit deploys nothing itself
_INSTALLER = "installer>=0.7,<2"
_OLDEST_GLIBC = 17


def resolve(own_wheel: Path, extras: Sequence[str], platform: Platform) -> list[str]:
    import uv  # not at the top, since a kit has this package too

    wanted = f"mubridge[{','.join(extras)}] @ {own_wheel.resolve().as_uri()}\n{_INSTALLER}"
    command = [uv.find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
    command += ["--python", sys.executable, "--python-version", platform.python]
    command += ["--python-platform", f"{platform.machine}-manylinux_2_{platform.glibc}"]
    command += ["--only-binary=:all:", *(f"--no-emit-package={name}" for name in _NOT_FETCHED)]
    return _run(command, wanted, "UV_DEFAULT_INDEX").splitlines()


def fetch(own_wheel: Path, extras: Sequence[str], platform: Platform) -> None:
    """Into the folder that has mubridge's own."""
    pins = resolve(own_wheel, extras, platform)
    tags = [f"manylinux_2_{glibc}" for glibc in range(platform.glibc, _OLDEST_GLIBC - 1, -1)]
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", *pins]
    command += [f"--platform={tag}_{platform.machine}" for tag in (*tags, "manylinux2014")]
    command += ["--python-version", platform.python, "--implementation=cp", "--only-binary=:all:"]
    command += ["--disable-pip-version-check", "--dest", str(own_wheel.parent.resolve())]
    # uv has checked each wheel's oldest Python. Like uv, set aside guesses at its newest.
    _run([*command, "--ignore-requires-python"], "", "PIP_INDEX_URL")


def _run(command: list[str], text: str, index_variable: str) -> str:
    # From the root, so that no project's settings apply.
    done = subprocess.run(command, input=text, capture_output=True, text=True, cwd="/")
    if done.returncode:
        lines = (line for line in done.stderr.splitlines() if not line.startswith("WARNING"))
        cause = textwrap.shorten(" ".join(lines), 500).rstrip(".")
        raise MubridgeError(
            f"Cannot get the kit's wheels: {cause}. Check this computer's network and free space, "
            f"or name a mirror in {index_variable}."
        )
    return done.stdout
