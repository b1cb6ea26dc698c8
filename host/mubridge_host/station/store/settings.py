"""Which board and controller the station uses."""

import io
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import tomlkit

from mubridge import electrodes
from mubridge.atomic import atomic_write
from mubridge.errors import MubridgeError
from mubridge.fields import Fields
from mubridge.link import parse_link
from mubridge.sources.catalogue import find_board
from mubridge.sources.choice import LSL, choose_source
from mubridge.sources.finding import find_ports
from mubridge.toml_file import read_toml, tidy_key

FORMAT_VERSION = 1
_GANGLION_MONTAGE = ("C3", "C4", "CP3", "CP4")
_DONGLES = {"cyton": "cyton", "cyton-daisy": "cyton", "ganglion": "ganglion"}


@dataclass(frozen=True)
class Settings:
    """An empty port or link is looked for each time."""

    board: str = "cyton"
    port: str = ""
    montage: tuple[str, ...] = ()
    link: str = ""
    unit: str = ""
    lsl_outlet: str = ""

    @classmethod
    def read(cls, fields: Fields) -> "Settings":
        board = fields.text("board", 60, cls.board).lower()
        settings = cls(
            board=board if board == LSL else find_board(board)[0],
            montage=tuple(map(electrodes.clean_name, fields.words("montage", ()))),
            **{name: fields.text(name, 200, "") for name in ("port", "link", "unit", "lsl_outlet")},
        )
        named = [name for name in settings.montage if name != "-"]
        if unknown := [name for name in named if electrodes.position(name) is None]:
            raise fields.error(f"the montage has {unknown[0][:20]}, which is no 10-05 electrode")
        electrodes.pick(named, named, "The montage")
        if settings.montage and not any(map(electrodes.is_sensorimotor, named)):
            raise fields.error("the montage has no electrode over the motor cortex, such as C3")
        if settings.link:
            parse_link(settings.link)
        if settings.board != LSL:  # which refuses a montage that is too long, and opens nothing
            choose_source(settings.board, "unopened", settings.wiring, settings.unit or None)
        return settings

    @classmethod
    def load(cls, path: Path) -> "Settings":
        fields = Fields(_document(path).unwrap(), str(path))
        fields.check_format(FORMAT_VERSION)
        settings = cls.read(fields)
        fields.refuse_others()
        return settings

    def save(self, path: Path) -> None:
        """Keeps the file's comments and spelling. One with a mistake in it is set aside."""
        try:
            self.load(path)
        except MubridgeError:
            path.replace(path.with_suffix(".toml.old"))
        document = _document(path)
        written = {tidy_key(name): name for name in document}
        for name, value in {"format": FORMAT_VERSION, **asdict(self)}.items():
            document[written.get(name, name)] = value
        with atomic_write(path) as file:
            file.write(tomlkit.dumps(document).encode())

    @property
    def wiring(self) -> tuple[str, ...]:
        """The electrode on each input. Empty for a stream that names its own."""
        if self.montage or self.board == LSL:
            return self.montage
        return _GANGLION_MONTAGE if "ganglion" in self.board else electrodes.MOTOR_MONTAGE

    def with_board_found(self) -> "Settings":
        if self.port or self.board not in _DONGLES:
            return self
        return replace(self, port=_only_port(_DONGLES[self.board], "EEG dongle"))

    def with_controller_found(self) -> "Settings":
        return replace(self, link=self.link or f"serial:{_only_port('controller', 'controller')}")


def _document(path: Path) -> tomlkit.TOMLDocument:
    with path.open("rb") if path.exists() else io.BytesIO() as file:
        return read_toml(file, str(path), vars(Settings()))


def _only_port(kind: str, what: str) -> str:
    found = [port.path for port in find_ports() if port.kind == kind]
    if not found:
        raise MubridgeError(f"No {what} is plugged in. Plug it in, or name it on the Kit page.")
    if len(found) > 1:
        raise MubridgeError(
            f"{len(found)} things that are plugged in could be the {what}. Unplug the others, or "
            "choose one on the Kit page."
        )
    return found[0]
