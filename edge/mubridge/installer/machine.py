"""All that the installer asks of the system, besides files."""

from __future__ import annotations

import os
import pwd
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from mubridge.errors import MubridgeError
from mubridge.installer.layout import UNIT, USER, Layout
from mubridge.installer.targets import Platform

_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_PATIENCE_SECONDS = 900
_RELOADS = (
    "udevadm control --reload",
    "udevadm trigger --subsystem-match=tty",
    "systemctl try-restart polkit.service",  # which does not notice a change behind a link
)
_NOT_INHERITED = ("PYTHON", "XDG_", "MUBRIDGE_")  # the service will have none of these


class Machine:
    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def platform(self) -> Platform:
        return Platform.here()

    def has(self, program: str) -> bool:
        return shutil.which(program, path=_PATH) is not None

    def is_booted(self) -> bool:
        """False in an image that is being prepared."""
        return (self.layout.root / "run/systemd/system").is_dir()

    def account(self) -> tuple[int, int]:
        entry = pwd.getpwnam(USER)
        return entry.pw_uid, entry.pw_gid

    def sync(self) -> None:
        os.sync()

    def run(self, *command: str | Path, **options: Any) -> str:
        environment = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        environment.update(PATH=_PATH, HOME=str(self.layout.data), LC_ALL="C.UTF-8")
        name = Path(command[0]).name
        try:
            done = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                cwd="/",
                env=environment,
                timeout=_PATIENCE_SECONDS,
                **options,
            )
        except subprocess.TimeoutExpired as error:
            raise MubridgeError(f"{name} did not end in {_PATIENCE_SECONDS} s.") from error
        if done.returncode < 0:
            raise MubridgeError(
                f"{name} was ended by a signal: {signal.strsignal(-done.returncode)}."
            )
        if done.returncode:
            lines = done.stderr.strip().splitlines() or [f"{name} ended with {done.returncode}"]
            raise MubridgeError(f"{lines[-1].removeprefix('Error: ').rstrip('.')}.")
        return done.stdout.strip()

    def ask_service(self, release: Path, *options: str) -> str:
        """Run that release's `mubridge service`, as the service's user."""
        user, group = self.account()
        paths = ["--folder", self.layout.data]
        if self.layout.settings.exists():
            paths += ["--settings", self.layout.settings]
        rights = {"user": user, "group": group, "extra_groups": []} if os.geteuid() == 0 else {}
        return self.run(release / "bin/mubridge", "service", *paths, *options, umask=0o77, **rights)

    @contextmanager
    def as_service(self) -> Iterator[None]:
        """Root must not write in a folder whose owner could plant a link there."""
        user, group = self.account()
        own_user, own_group = os.geteuid(), os.getegid()
        os.setegid(group)
        os.seteuid(user)
        try:
            yield
        finally:
            os.seteuid(own_user)
            os.setegid(own_group)

    def restart(self) -> None:
        """Returns once the current release says that it is up."""
        if self.is_booted():
            self.reload()
            self.run("systemctl", "restart", UNIT)

    def reload(self) -> None:
        self.run("systemctl", "daemon-reload")
        for command in _RELOADS:
            with suppress(MubridgeError, OSError):  # it may be absent, and the next boot will do
                self.run(*command.split())
