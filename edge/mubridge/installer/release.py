"""Builds a release: a virtual environment that needed neither pip nor a network."""

from __future__ import annotations

import os
import shutil
import sys
import sysconfig
import venv
import warnings
import zipfile
from pathlib import Path

from mubridge.errors import MubridgeError
from mubridge.installer.console import with_bar
from mubridge.installer.layout import BUNDLE, MANIFEST, SETTINGS, SYSTEM, WHEELS
from mubridge.installer.machine import Machine
from mubridge.installer.manifest import Manifest

_SPARE_BYTES = 100 * 10**6  # a session that is running must not find the disk full


def build(archive: Path, manifest: Manifest, release: Path, machine: Machine) -> None:
    wheels = [archive / name for name in manifest.under(WHEELS)]
    _require_room(wheels, release.parent)
    venv.create(release, symlinks=True)
    _unpack(wheels, release)
    for name in {MANIFEST, SETTINGS, BUNDLE, *manifest.under(SYSTEM)}:
        if name == MANIFEST or name in manifest.sha256:
            (release / name).parent.mkdir(exist_ok=True)
            shutil.copyfile(archive / name, release / name)
            if name in (MANIFEST, SETTINGS, BUNDLE):  # these say whose kit it is
                os.chown(release / name, -1, machine.account()[1])
                (release / name).chmod(0o640)


def compile_modules(release: Path, machine: Machine) -> None:
    """The service cannot write here, and would otherwise compile them at every start."""
    script = "import compileall, re, sys; compileall.compile_dir"
    script += "(sys.argv[1], rx=re.compile('/tests?/'), quiet=2, workers=0)"
    # The big packages go one by one, to show progress. The last pass skips what they did.
    big = {path.parents[1] for path in release.glob("lib/*/site-packages/*/*/__init__.py")}
    for folder in with_bar([*sorted(big), release / "lib"], "Compiling"):
        machine.run(release / "bin/python", "-c", script, folder)


def _require_room(wheels: list[Path], folder: Path) -> None:
    needed = _SPARE_BYTES
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as members:
            needed += sum(
                member.file_size * (3 if member.filename.endswith(".py") else 1)  # with bytecode
                for member in members.infolist()
            )
    if (free := shutil.disk_usage(folder).free) < needed:
        raise MubridgeError(
            f"Installing needs {needed // 10**6} MB, and {folder} has {free // 10**6} MB free. "
            "Free some space."
        )


def _unpack(wheels: list[Path], release: Path) -> None:
    # PyPA's installer is one of the wheels, and runs from there.
    sys.path += [str(wheel) for wheel in wheels if wheel.name.startswith("installer-")]
    import installer
    from installer.destinations import SchemeDictionaryDestination
    from installer.sources import WheelFile

    bases = "base", "platbase", "installed_base", "installed_platbase"
    scheme = sysconfig.get_paths("posix_prefix", {name: str(release) for name in bases})
    scheme["headers"] = scheme["include"]
    destination = SchemeDictionaryDestination(scheme, str(release / "bin/python"), "posix")
    for wheel in with_bar(wheels, "Unpacking"):
        with WheelFile.open(wheel) as source, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Skip installing")  # stray bytecode in a wheel
            installer.install(source, destination, {"INSTALLER": b"mubridge\n"})
    destination.write_script("mubridge-kit", "mubridge.installer.main", "main", "console")
