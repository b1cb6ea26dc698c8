"""The files for systemd, udev, polkit and the shell. No user's text goes into any of them."""

from pathlib import Path

from mubridge.checksum import checksum
from mubridge.installer.layout import MANIFEST
from mubridge.installer.manifest import Manifest
from mubridge.service.settings import CONTROLLER_PORT, EEG_PORT
from mubridge.sources.finding import KNOWN_DEVICES

_HERE = Path(__file__).parent
_PORTS = {"cyton": EEG_PORT, "controller": CONTROLLER_PORT}


def udev_rules() -> str:
    lines = ["# Stable names, no probing by ModemManager, and no 16 ms wait in the FTDI chip."]
    for (vendor, product), (kind, description) in KNOWN_DEVICES.items():
        if kind in _PORTS:
            rule = [
                'ACTION!="remove", SUBSYSTEM=="tty"',
                f'ATTRS{{idVendor}}=="{vendor:04x}", ATTRS{{idProduct}}=="{product:04x}"',
                f'SYMLINK+="{Path(_PORTS[kind]).name}", GROUP="dialout", MODE="0660"',
                'ENV{ID_MM_DEVICE_IGNORE}="1"',
                *(['ATTR{device/latency_timer}="1"'] if kind == "cyton" else []),
            ]
            lines += [f"# {description}", ", ".join(rule)]
    return "\n".join([*lines, ""])


def write(folder: Path, station: bool) -> None:
    folder.mkdir()
    for path in (_HERE / "system").iterdir():
        # Empty and not absent, since the kit's links to them outlast each release.
        wanted = station or path.stem != "polkit"
        (folder / path.name).write_bytes(path.read_bytes() if wanted else b"")
    (folder / "udev.rules").write_text(udev_rules())


def write_launcher(folder: Path, own_wheel: Path, manifest: Manifest) -> None:
    wheel = own_wheel.relative_to(folder).as_posix()
    sums = "\n".join(f"{checksum(folder / name)}  {name}" for name in (MANIFEST, wheel))
    script = (_HERE / "install.sh").read_text()
    for name, text in {"SUMS": sums, "PYTHON": manifest.platform.python, "WHEEL": wheel}.items():
        script = script.replace(f"@{name}@", text)
    (folder / "install").write_text(script)
    (folder / "install").chmod(0o755)
