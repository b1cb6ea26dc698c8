"""Moves a kit from one release to another. One rename decides which it runs."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from mubridge import keyring
from mubridge.atomic import atomic_write
from mubridge.computer import local_name
from mubridge.errors import MubridgeError
from mubridge.folders import make_private
from mubridge.installer import hotspot, release, targets
from mubridge.installer.console import say
from mubridge.installer.layout import HOTSPOT_PASSWORD, KEY, MANIFEST, SYSTEM, UNIT
from mubridge.installer.machine import Machine
from mubridge.installer.manifest import Manifest
from mubridge_firmware import keys

PREVIOUS = "previous"  #: a link inside a release, so that it changes with `current`
LOG = "journalctl --namespace mubridge"
_NO_KIT = "No kit is installed here. Run an archive's `install`."


def _point(link: Path, target: Path) -> None:
    staged = link.with_name(f".{link.name}.partial")
    link.parent.mkdir(parents=True, exist_ok=True)
    staged.unlink(missing_ok=True)
    staged.symlink_to(target)
    staged.replace(link)


def _followed(link: Path) -> Path | None:
    return link.readlink() if link.is_dir() else None


def _way_back(old: Path, new: Path) -> Path:
    """An archive that is installed again, as after an interruption, keeps the release before."""
    earlier = _followed(old / PREVIOUS)
    with suppress(OSError):  # a damaged release must not stand in the way of its repair
        again = (old / MANIFEST).read_bytes() == (new / MANIFEST).read_bytes()
        if again and earlier and earlier != new:
            return earlier
    return old


class Kit:
    def __init__(self, machine: Machine) -> None:
        self._machine, self._layout = machine, machine.layout

    def install(self, archive: Path, compiled: bool = True) -> None:
        machine, manifest = self._machine, Manifest.load(archive)
        targets.require(manifest.platform, machine.platform())
        manifest.verify(archive)
        if not machine.has("systemd-sysusers"):
            raise MubridgeError("This computer has no systemd, which a kit needs. Install it.")
        for link in self._layout.links():
            if link.exists() and not link.is_symlink():
                raise MubridgeError(
                    f"{link} is not the installer's, and would be lost. If a kit was made here by "
                    "hand, back its people up. Then move that file away, and install again."
                )
        self._layout.releases.mkdir(parents=True, exist_ok=True)
        with self._locked():
            self._prune()
            numbers = [int(path.name) for path in self._releases()]
            new = self._layout.releases / str(max(numbers, default=0) + 1)
            try:
                self._prepare(archive)
                say(f"Installing {manifest}.")
                release.build(archive, manifest, new, machine)
                if compiled:
                    release.compile_modules(new, machine)
                self._test(new)
                self._add_key(archive, manifest)
                self._switch(new)
            finally:
                self._prune()
            # Last, since it could cut the line that this is being run over.
            self._add_hotspot(archive, manifest)

    def rollback(self) -> None:
        with self._locked():
            if not (previous := _followed(self._layout.current / PREVIOUS)):
                raise MubridgeError("This kit has had no earlier release. Install an archive.")
            self._test(previous)
            self._switch(previous)

    def uninstall(self) -> None:
        layout, machine = self._layout, self._machine
        with self._locked():
            if machine.is_booted() and layout.current.exists():
                machine.run("systemctl", "stop", UNIT)
            for path in (*layout.links(), layout.hotspot):
                path.unlink(missing_ok=True)
            shutil.rmtree(layout.programs)
            if machine.is_booted():
                machine.reload()
        say(f"Removed. People's data and the key stay in {layout.data}, and {layout.settings} too.")

    def status(self) -> list[str]:
        """With the secrets that a screen needs in order to join."""
        layout, lines = self._layout, []
        if not (current := _followed(layout.current)):
            raise MubridgeError(_NO_KIT)
        lines.append(f"Release {current.name}: {Manifest.load(current)}")
        if previous := _followed(current / PREVIOUS):
            with suppress(MubridgeError):  # after a rollback, it may be of a later format
                lines.append(f"Rollback goes to release {previous.name}: {Manifest.load(previous)}")
        host = local_name()
        if layout.hotspot.exists():
            host, (name, password) = hotspot.ADDRESS, hotspot.credentials(layout.hotspot)
            lines += [f"Wi-Fi network: {name}", f"Wi-Fi password: {password}"]
        try:
            if link := self._machine.ask_service(current, "--pairing-link", host):
                lines.append(f"Pairing link: {link}")
        except MubridgeError as error:  # the rest is most needed when something is wrong
            lines.append(f"The service cannot start. {error}")
        return lines

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if not self._layout.programs.is_dir():
            raise MubridgeError(_NO_KIT)
        descriptor = os.open(self._layout.programs / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        with open(descriptor) as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise MubridgeError("Another installer is running. Wait for it.") from error
            yield

    def _releases(self) -> list[Path]:
        return [path for path in self._layout.releases.iterdir() if path.name.isdecimal()]

    def _prune(self) -> None:
        """All but the current release and the one before, and so whatever an interruption left."""
        kept = _followed(self._layout.current), _followed(self._layout.current / PREVIOUS)
        for path in self._releases():
            if path not in kept:
                shutil.rmtree(path)

    def _prepare(self, archive: Path) -> None:
        """What outlasts releases: the user, their home and the kit's own settings."""
        layout = self._layout
        self._machine.run("systemd-sysusers", archive / SYSTEM / "sysusers.conf")
        layout.data.mkdir(0o700, parents=True, exist_ok=True)
        os.chown(layout.data, *self._machine.account())
        if not layout.settings.exists():
            layout.settings.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(layout.settings) as file:
                file.write((archive / SYSTEM / "own-settings.toml").read_bytes())

    def _test(self, candidate: Path) -> None:
        say("Running the self-test.")
        try:
            say(self._machine.ask_service(candidate, "--check"))
        except MubridgeError as error:
            raise MubridgeError(
                f"The release failed its self-test, so the kit stays as it was. {error}"
            ) from error

    def _add_key(self, archive: Path, manifest: Manifest) -> None:
        if KEY in manifest.sha256:
            key = keys.parse(json.loads((archive / KEY).read_bytes()))
            with self._machine.as_service():
                make_private(self._layout.keys)
                keyring.save(key, self._layout.keys)

    def _add_hotspot(self, archive: Path, manifest: Manifest) -> None:
        if manifest.hotspot:
            given = HOTSPOT_PASSWORD in manifest.sha256
            password = (archive / HOTSPOT_PASSWORD).read_text() if given else None
            hotspot.write(self._layout.hotspot, manifest.hotspot, password)
            self._machine.sync()
            say("The hotspot starts after `sudo reboot`, in place of any other Wi-Fi connection.")
            for program, package in (("nmcli", "network-manager"), ("dnsmasq", "dnsmasq-base")):
                if not self._machine.has(program):
                    say(f"It cannot work until the package {package} is installed.")

    def _switch(self, new: Path) -> None:
        layout, machine = self._layout, self._machine
        if old := _followed(layout.current):
            _point(new / PREVIOUS, _way_back(old, new))
        for link, target in layout.links().items():
            _point(link, target)
        machine.sync()  # or a power cut could keep the rename and lose what it points to
        _point(layout.current, new)
        machine.sync()
        try:
            machine.restart()
        except MubridgeError as error:
            if not old:
                raise MubridgeError(f"The service did not start. See: {LOG}") from error
            _point(layout.current, old)
            machine.sync()
            with suppress(MubridgeError):
                machine.restart()
            raise MubridgeError(
                f"The service did not start, so the kit is back on release {old.name}. See: {LOG}"
            ) from error
        say("The service is running." if machine.is_booted() else "The service starts at boot.")
