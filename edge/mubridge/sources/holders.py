"""Which processes have a serial port, from Linux's /proc under `root`."""

import os
import re
from contextlib import suppress
from pathlib import Path

from mubridge.computer import read


def holders(port: str, root: Path = Path("/")) -> list[str]:
    """Each in words, with how to end it. Another user's shows only if it has locked the port."""
    processes = _lockers(port, root) | _openers(port, root)
    return [_describe(root / "proc" / number) for number in sorted(processes, key=int)]


def _lockers(port: str, root: Path) -> set[str]:
    status = os.stat(port)
    file = f"{os.major(status.st_dev):02x}:{os.minor(status.st_dev):02x}:{status.st_ino}"
    return set(re.findall(rf"(?m)^\d+: FLOCK +\w+ +\w+ +(\d+) {file} ", read(root / "proc/locks")))


def _openers(port: str, root: Path) -> set[str]:
    device, found = os.path.realpath(port), set()
    for process in (root / "proc").glob("[0-9]*"):
        targets = set()
        with suppress(OSError):  # it is another user's, or has ended
            for descriptor in os.scandir(process / "fd"):
                with suppress(OSError):
                    targets.add(os.readlink(descriptor))
        # An emulator keeps both ends of its pseudo-terminal open, and reads only the far one.
        serves = device.startswith("/dev/pts/") and targets & {"/dev/ptmx", "/dev/pts/ptmx"}
        if device in targets and not serves:
            found.add(process.name)
    return found


def _describe(process: Path) -> str:
    text = f"{read(process / 'comm') or 'a program'} (process {process.name})"
    # Only mubridge's own: stopping the service that a shell happens to run in would be bad advice.
    if service := re.search(r"/(mubridge[\w@-]*)\.service$", read(process / "cgroup"), re.M):
        text += f", which `sudo systemctl stop {service[1]}` stops"
    return text
