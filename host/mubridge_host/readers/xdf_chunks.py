"""A first pass over an XDF file. pyxdf believes any length and count that a chunk claims."""

import io
from dataclasses import dataclass, field
from typing import IO
from xml.etree import ElementTree

from mubridge.errors import MubridgeError

MAGIC = b"XDF:"
TEXT = "string"
_HEADER, _SAMPLES, _OFFSET, _FOOTER = 2, 3, 4, 6
_BOUNDARY = bytes.fromhex("43A546DCCBF5410FB30ED5467383CBE4")
# The least that a value takes. A string has a length of at least two bytes.
_BYTES = {"int8": 1, "int16": 2, "int32": 4, "int64": 8, "float32": 4, "double64": 8, TEXT: 2}
_MOST_CHANNELS = 2**20
_MOST_XML_BYTES = 2**24


@dataclass
class Stream:
    number: int
    header: ElementTree.Element
    channels: int
    rate_hz: float
    samples: int = 0

    def text(self, key: str) -> str:
        return (self.header.findtext(key) or "").strip()


@dataclass
class Survey:
    streams: dict[int, Stream] = field(default_factory=dict)
    damage: list[tuple[int, int]] = field(default_factory=list)  #: spans of bytes
    is_cut: bool = False


def _number(file: IO[bytes]) -> int:
    size = file.read(1)
    if size not in (b"\1", b"\4", b"\10"):
        raise ValueError("no length")
    return int.from_bytes(file.read(size[0]), "little")


def survey(file: IO[bytes], name: str) -> Survey:
    size, found = file.seek(0, io.SEEK_END), Survey()
    file.seek(0)
    if file.read(len(MAGIC)) != MAGIC:
        raise MubridgeError(f"{name} is not an XDF file. Check that it is what its ending says.")
    start = len(MAGIC)
    while start < size:
        try:
            end = _check_chunk(file, size, found.streams)
        except (ValueError, KeyError, ElementTree.ParseError):
            end = _next_boundary(file, start)
            found.is_cut = end is None
            found.damage.append((start, end := end or size))
        start = file.seek(end)
    return found


def _check_chunk(file: IO[bytes], size: int, streams: dict[int, Stream]) -> int:
    """Where the chunk that starts here ends."""
    length = _number(file)
    end = file.tell() + length
    tag = int.from_bytes(file.read(2), "little")
    has_stream = tag in (_HEADER, _SAMPLES, _OFFSET, _FOOTER)
    if end > size or length < 2 + 4 * has_stream or (tag == _OFFSET and length != 22):
        raise ValueError("a wrong length")
    if not has_stream:
        return end
    number = int.from_bytes(file.read(4), "little")
    if tag == _HEADER:
        xml = file.read(min(length - 6, _MOST_XML_BYTES)).decode(errors="replace")
        header = ElementTree.fromstring(xml)
        channels, rate = (header.findtext(key, "") for key in ("channel_count", "nominal_srate"))
        if (
            header.findtext("channel_format") not in _BYTES
            or not 0 < int(channels) < _MOST_CHANNELS
        ):
            raise ValueError("a wrong header")
        streams[number] = Stream(number, header, int(channels), float(rate))
    stream = streams[number]
    if tag == _SAMPLES:
        count, form = _number(file), stream.text("channel_format")
        stamps = end - file.tell() - count * (1 + stream.channels * _BYTES[form])
        if stamps < 0 or (form != TEXT and (stamps % 8 or stamps > 8 * count)):
            raise ValueError("a wrong count")
        stream.samples += count
    return end


def _next_boundary(file: IO[bytes], start: int) -> int | None:
    """Recorders write one every few seconds, so that a reader can find its way again."""
    file.seek(start)
    tail = b""
    while block := file.read(2**12):
        if (at := (tail + block).find(_BOUNDARY)) >= 0:
            return file.tell() - len(tail + block) + at + len(_BOUNDARY)
        tail = block[-len(_BOUNDARY) :]
    return None


def undamaged(file: IO[bytes], found: Survey) -> IO[bytes]:
    """The file from its start, with only its sound chunks."""
    file.seek(0)
    if not found.damage:
        return file
    sound = io.BytesIO()
    for start, end in found.damage:
        sound.write(file.read(start - file.tell()))
        file.seek(end)
    sound.write(file.read())
    sound.seek(0)
    return sound
