"""Refuses a small file that would unpack into a huge one, before a library tries to."""

import struct
import zlib
from pathlib import Path
from typing import BinaryIO

from mubridge.errors import MubridgeError

_FREE_BYTES = 2**26
_MOST_RATIO = 100  # EEG packs to a half or a tenth
_STEP_BYTES = 2**14
_MAT_HEADER_BYTES, _MAT_COMPRESSED = 128, 15


def _check_ratio(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > _FREE_BYTES + _MOST_RATIO * packed:
        raise MubridgeError(
            f"{path.name} unpacks to over {_MOST_RATIO} times its size, which no EEG does. If you "
            "trust it, save it without compression."
        )


def _unpack(path: Path, file: BinaryIO, unpacked: int) -> int:
    """Go to the end of the gzip or zlib stream that starts here, adding up what it holds."""
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)
    while not stream.eof:
        if not (packed := file.read(_STEP_BYTES)):
            raise MubridgeError(f"{path.name} is cut short. Copy or download it again.")
        unpacked += len(stream.decompress(packed))
        _check_ratio(path, file.tell(), unpacked)
    file.seek(-len(stream.unused_data), 1)
    return unpacked


def check_gzip(path: Path) -> None:
    with path.open("rb") as file:
        unpacked = 0
        while file.peek(1)[:1] == b"\x1f":
            unpacked = _unpack(path, file, unpacked)


def check_matlab(path: Path) -> None:
    size = path.stat().st_size
    with path.open("rb") as file:
        header, unpacked = file.read(_MAT_HEADER_BYTES), 0
        if header.startswith(b"MATLAB 7.3"):
            return _check_ratio(path, size, _hdf5_bytes(path))
        if header[-2:] not in (b"IM", b"MI"):
            raise MubridgeError(f"{path.name} is not a MATLAB file. Save it again from EEGLAB.")
        while len(tag := file.read(8)) == 8:
            kind, length = struct.unpack("<II" if header.endswith(b"IM") else ">II", tag)
            if (end := file.tell() + length) > size or not length:
                raise MubridgeError(f"{path.name} is cut short. Copy or download it again.")
            if kind == _MAT_COMPRESSED:
                unpacked = _unpack(path, file, unpacked)
            file.seek(end)


def _hdf5_bytes(path: Path) -> int:
    import h5py

    sizes: list[int] = []
    with h5py.File(path, "r") as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)
