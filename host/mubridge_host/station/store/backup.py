"""One person's folder as a zip, and back."""

import json
import os
import re
import shutil
import zipfile
import zlib
from typing import IO

from mubridge.errors import MubridgeError
from mubridge.folders import make_private
from mubridge.zip_file import open_zip
from mubridge_host.station.store import reserve
from mubridge_host.station.store.folder import PERSON_ID, Folder
from mubridge_host.station.store.person import EEG, MODELS, RECORDS, Person

FORMAT, FORMAT_VERSION = "mubridge-backup", 1
MANIFEST = "backup.json"
MOST_FILES = 200_000  # a session has ten
_LONGEST_NAME = 255  # bytes
_MEMBER = re.compile(rf"{re.escape(RECORDS)}|({MODELS}|{EEG})(/[^./][^/]*){{1,8}}")
_PACKED_ALREADY = (".eeg", ".mubridge")  # or nearly so, and deflating is slow on a Pi
_DAMAGE = (
    zipfile.BadZipFile, zlib.error, EOFError, LookupError, RuntimeError, TypeError, ValueError,
    FileExistsError, NotADirectoryError, OverflowError,
)  # fmt: skip


def write_backup(person: Person, file: IO[bytes], with_eeg: bool) -> None:
    """`file` need not be seekable."""
    manifest = {"format": FORMAT, "version": FORMAT_VERSION, "person": person.id}
    records = person.records.snapshot()
    parts = (MODELS, EEG) if with_eeg else (MODELS,)
    paths = sorted(path for part in parts for path in (person.folder / part).rglob("*"))
    options = {"compresslevel": 1, "strict_timestamps": False}  # a Pi may think that it is 1970
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, **options) as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest))
        archive.writestr(zipfile.ZipInfo(RECORDS), records, zipfile.ZIP_DEFLATED, 1)
        for path in paths:
            name = path.relative_to(person.folder).as_posix()
            if path.is_file() and _MEMBER.fullmatch(name):
                stored = zipfile.ZIP_STORED if path.suffix in _PACKED_ALREADY else None
                archive.write(path, name, stored)


def restore(folder: Folder, file: IO[bytes]) -> Person:
    try:
        with open_zip(file) as archive:
            return _unpack(folder, archive)
    except _DAMAGE as error:
        raise MubridgeError(
            f"That file is damaged, or is not a mubridge backup ({error}). Nothing was changed."
        ) from error


def _unpack(folder: Folder, archive: zipfile.ZipFile) -> Person:
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    # Some tablets unpack a download, and zip it again inside a folder with hidden files beside.
    manifests = (e.filename for e in entries if e.filename.rpartition("/")[2] == MANIFEST)
    if not (found := min(manifests, key=len, default=None)):
        raise ValueError(f"it has no {MANIFEST}")
    with archive.open(found) as member:
        manifest = json.loads(member.read(1000))
    if manifest["format"] != FORMAT or not re.fullmatch(PERSON_ID, manifest["person"]):
        raise ValueError(f"its {MANIFEST} is of another kind")
    if manifest["version"] > FORMAT_VERSION:
        raise MubridgeError("That backup is from a later mubridge. Upgrade this one.")
    top = found.removesuffix(MANIFEST)
    named = {e.filename.removeprefix(top): e for e in entries if e.filename.startswith(top)}
    members = {name: entry for name, entry in named.items() if _MEMBER.fullmatch(name)}
    if RECORDS not in members or len(members) > MOST_FILES:
        raise ValueError(f"it has no {RECORDS}, or too many files")
    if any(len(part) > _LONGEST_NAME for name in members for part in name.encode().split(b"/")):
        raise ValueError("a name in it is too long")
    if sum(e.file_size for e in members.values()) > room_for_upload(folder):
        raise MubridgeError("The kit's storage has no room for that backup.")
    with folder.arriving(manifest["person"]) as staged:
        for name, entry in members.items():
            make_private((path := staged.folder / name).parent)
            with archive.open(entry) as member, path.open("xb") as copy:
                shutil.copyfileobj(member, copy)
        staged.records.check()
        staged.recover()
        os.sync()
    return folder.person(manifest["person"])


def room_for_upload(folder: Folder) -> int:
    return shutil.disk_usage(folder.path).free - reserve.BYTES
