"""What an archive holds. docs/deploying.md specifies it."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from zipfile import BadZipFile

from mubridge.checksum import checksum
from mubridge.errors import MubridgeError
from mubridge.installer.layout import MANIFEST, WHEELS
from mubridge.installer.targets import Platform
from mubridge.zip_file import open_zip

FORMAT, FORMAT_VERSION = "mubridge-kit", 1
_LARGEST_MANIFEST_BYTES, _LARGEST_FILE_BYTES = 10**6, 500 * 10**6  # each is read whole
_COPY_AGAIN = "Nothing was changed. Copy the archive again, and unpack all of it."


@dataclass(frozen=True)
class Manifest:
    mubridge: str
    platform: Platform
    bundle: str | None  #: the name that it had
    hotspot: str | None  #: the network's name
    answers: list[list[float]]  #: what the self-test must find
    sha256: dict[str, str]

    def to_json(self) -> str:
        head = {"format": FORMAT, "version": FORMAT_VERSION}
        return json.dumps({**head, **asdict(self), "platform": self.platform._asdict()}, indent=1)

    @classmethod
    def load(cls, folder: Path) -> Manifest:
        path = folder / MANIFEST
        try:
            with path.open("rb") as file:
                stored = json.loads(file.read(_LARGEST_MANIFEST_BYTES))
            if stored.pop("format") != FORMAT:
                raise ValueError("it is of another format")
            if stored.pop("version") > FORMAT_VERSION:
                raise MubridgeError(f"{path} is from a later mubridge. Use its own installer.")
            return cls(**{**stored, "platform": Platform(**stored["platform"])})
        except (OSError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise MubridgeError(f"{path} is missing or damaged. {_COPY_AGAIN}") from error

    def verify(self, folder: Path) -> None:
        for name, expected in self.sha256.items():
            if not (folder / name).is_file():
                raise MubridgeError(f"The archive lacks {name}. {_COPY_AGAIN}")
            huge = (folder / name).stat().st_size > _LARGEST_FILE_BYTES
            if huge or checksum(folder / name) != expected:
                raise MubridgeError(f"{name} does not match its checksum. {_COPY_AGAIN}")
        for name in self.under(WHEELS):
            try:
                with (folder / name).open("rb") as file:
                    open_zip(file).close()
            except BadZipFile as error:
                raise MubridgeError(
                    f"{name} is no sound wheel: {error}. Nothing was changed. Make the archive "
                    "again with `mubridge deploy`."
                ) from error

    def under(self, folder: str) -> list[str]:
        """Never a listing of the folder, which may also hold an older archive's files."""
        return [name for name in self.sha256 if name.startswith(f"{folder}/")]

    def __str__(self) -> str:
        return f"mubridge {self.mubridge}" + (f" with {self.bundle}" if self.bundle else "")
