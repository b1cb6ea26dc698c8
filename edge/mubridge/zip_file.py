"""Zip files that users hand over."""

import os
import zipfile
from typing import IO

# Real data shrinks a few times over, and a bomb a thousand times.
MOST_EXPANSION = 100
ALWAYS_ALLOWED_BYTES = 64 * 2**20


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    """A zip bomb raises BadZipFile here, before anything is unpacked."""
    allowed = max(ALWAYS_ALLOWED_BYTES, MOST_EXPANSION * file.seek(0, os.SEEK_END))
    archive = zipfile.ZipFile(file)
    entries = archive.infolist()
    # Python unpacks the other methods with no bound on memory, whatever size an entry declares.
    if any(e.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for e in entries):
        raise zipfile.BadZipFile("it is packed by a method other than zip's usual Deflate")
    if any(entry.header_offset < 0 for entry in entries):
        raise zipfile.BadZipFile("a part of it is missing")
    if sum(entry.file_size for entry in entries) > allowed:
        raise zipfile.BadZipFile(
            f"it unpacks to more than {allowed >> 20} MiB, over {MOST_EXPANSION} times its size"
        )
    return archive
