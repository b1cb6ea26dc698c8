"""A wheel of the mubridge that is running, which no index has and which may have no source."""

import base64
import hashlib
import zipfile
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path

PACKAGES = ("mubridge", "mubridge_host", "mubridge_firmware", "mubridge_models")
_WHEEL = "Wheel-Version: 1.0\nGenerator: mubridge\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_own_wheel(folder: Path) -> Path:
    installed = distribution("mubridge")
    name, members = f"mubridge-{installed.version}", {}
    # From where they are imported, since an editable install's RECORD does not list them.
    for package in PACKAGES:
        top = Path(import_module(package).__path__[0])
        for path in sorted(top.rglob("*")):
            inner = path.relative_to(top.parent)
            if path.is_file() and not any(p.startswith((".", "__pycache__")) for p in inner.parts):
                members[inner.as_posix()] = path.read_bytes()
    for file in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        members[f"{name}.dist-info/{file}"] = (installed.read_text(file) or "").encode()
    members[f"{name}.dist-info/WHEEL"] = _WHEEL.encode()
    record = f"{name}.dist-info/RECORD"
    rows = [f'"{file}",sha256={_digest(data)},{len(data)}' for file, data in members.items()]
    members[record] = "\n".join([*rows, f"{record},,\n"]).encode()
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(wheel := folder / f"{name}-py3-none-any.whl", "w") as archive:
        for file, data in members.items():
            archive.writestr(zipfile.ZipInfo(file), data, zipfile.ZIP_DEFLATED)
    return wheel


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
