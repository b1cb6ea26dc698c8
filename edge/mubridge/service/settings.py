"""A deployed kit's settings."""

from dataclasses import asdict, dataclass
from pathlib import Path

import tomlkit

from mubridge.errors import MubridgeError
from mubridge.fields import Fields
from mubridge.link import parse_link
from mubridge.recorder.bids import SUBJECT_RULE, label
from mubridge.service import STATION_PORT
from mubridge.sources.catalogue import find_board
from mubridge.toml_file import read_toml

FORMAT_VERSION = 1
EEG_PORT, CONTROLLER_PORT = "/dev/mubridge-eeg", "/dev/mubridge-controller"
NO_LINK = "none"
_LARGEST_MB = 10**7


@dataclass(frozen=True)
class Settings:
    board: str = "cyton"
    port: str = EEG_PORT
    montage: tuple[str, ...] = ()
    link: str = f"serial:{CONTROLLER_PORT}"
    actions: tuple[str, ...] = ()  #: each as CLASS=ACTION
    scheme: str = ""
    allow_no_control: bool = False
    record: bool = True
    subject: str = "unnamed"
    recordings_limit_mb: int = 8000
    keep_free_mb: int = 500
    station: bool = False
    listen: str = f"0.0.0.0:{STATION_PORT}"
    https: bool = False

    def with_fields(self, fields: Fields) -> "Settings":
        """What the fields leave out stays as it is."""
        fields.check_format(FORMAT_VERSION)
        texts = ("port", "link", "scheme", "subject", "listen")
        flags = ("allow_no_control", "record", "station", "https")
        sizes = ("recordings_limit_mb", "keep_free_mb")
        now = asdict(self)
        values = {
            "board": find_board(fields.text("board", 60, self.board))[0],
            **{name: fields.text(name, 200, now[name]) for name in texts},
            **{name: fields.words(name, now[name]) for name in ("montage", "actions")},
            **{name: fields.flag(name, now[name]) for name in flags},
            **{name: fields.whole(name, 1, _LARGEST_MB, now[name]) for name in sizes},
        }
        settings = Settings(**values)
        fields.refuse_others()
        if settings.link_address:
            parse_link(settings.link_address)
        if settings.subject != label(settings.subject):
            raise fields.error(SUBJECT_RULE)
        meanings = settings.meanings
        if len(meanings) != len(settings.actions) or not all([*meanings, *meanings.values()]):
            raise fields.error('actions must name each class once, as in ["left=open"]')
        return settings

    def with_file(self, path: Path) -> "Settings":
        try:
            with path.open("rb") as file:
                document = read_toml(file, str(path), vars(self))
            return self.with_fields(Fields(document.unwrap(), str(path)))
        except (PermissionError, IsADirectoryError) as error:
            raise MubridgeError(
                f"Cannot read {path}: {error.strerror}. Make it a file that the service's user "
                "may read."
            ) from error

    def to_toml(self) -> str:
        return tomlkit.dumps({"format": FORMAT_VERSION, **asdict(self)})

    @property
    def link_address(self) -> str | None:
        return None if self.link.lower() == NO_LINK else self.link

    @property
    def meanings(self) -> dict[str, str]:
        pairs = (action.partition("=") for action in self.actions)
        return {name.strip().lower(): action.strip() for name, _, action in pairs}
