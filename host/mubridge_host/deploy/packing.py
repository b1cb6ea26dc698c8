"""A folder or a tar file that appears whole, or not at all."""

import os
import re
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mubridge.atomic import atomic_write, check_output
from mubridge.errors import MubridgeError

_TAR = re.compile(r"\.(tar|tar\.gz|tgz)$", re.IGNORECASE)
_OTHER_ARCHIVE = re.compile(r"\.(zip|7z|gz|xz|bz2|zst|mubridge)$", re.IGNORECASE)


def is_tar(output: Path) -> bool:
    return bool(_TAR.search(output.name))


def folder_name(output: Path) -> str:
    return _TAR.sub("", output.name) or "kit"


@contextmanager
def packed(output: Path, private: bool) -> Iterator[Path]:
    """The folder to fill."""
    if not is_tar(output):
        if _OTHER_ARCHIVE.search(output.name):
            raise MubridgeError(f"Cannot write {output}. Give a .tar.gz, a .tar or a folder.")
        if output.exists():
            raise MubridgeError(f"{output} exists. Delete it, or give another name.")
    check_output(output)
    with tempfile.TemporaryDirectory(".partial", ".", output.parent) as staging:
        folder = Path(staging, folder_name(output))
        folder.mkdir(0o700 if private else 0o777)
        yield folder
        if is_tar(output):
            _write_tar(folder, output, private)
        else:
            folder.rename(output)


def _write_tar(folder: Path, output: Path, private: bool) -> None:
    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        member.mtime = 1  # tar complains of any date that a kit's clock has not reached
        return member

    with atomic_write(output) as file:
        if private:
            os.fchmod(file.fileno(), 0o600)
        with (
            tarfile.open(fileobj=file, mode="w")
            if output.suffix.lower() == ".tar"
            else tarfile.open(fileobj=file, mode="w:gz", compresslevel=1)  # wheels are zips
        ) as archive:
            archive.add(folder, folder.name, filter=anonymous)
