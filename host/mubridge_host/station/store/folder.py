"""The station's folder: its settings, protocols and people."""

import fcntl
import io
import logging
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from mubridge.atomic import atomic_write
from mubridge.errors import MubridgeError
from mubridge.folders import make_private
from mubridge.recorder.bids import label
from mubridge.toml_file import LARGEST_BYTES
from mubridge_host.controller.config_file import parse_config, read_config
from mubridge_host.station import protocol
from mubridge_host.station.prescription import Prescription
from mubridge_host.station.protocol import Protocol
from mubridge_host.station.store.person import MODELS, RECORDS, Person
from mubridge_host.station.store.records import Records

PERSON_ID = "[0-9a-f]{8}"
_LOCK_PATIENCE_SECONDS = 5  # for the session of a station that was killed to end


def _for_a_chair(settings: dict, name: object) -> dict:
    if "chair" not in settings:
        raise MubridgeError(f"{name} is a hand's configuration. Give the chair's.")
    return settings


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.settings, self.access = self.path / "settings.toml", self.path / "access.json"
        self.chair, self.certificate = self.path / "chair.toml", self.path / "certificate.pem"
        self._people, self._protocols = self.path / "people", self.path / "protocols"

    @contextmanager
    def locked(self) -> Iterator[int]:
        """The lock's descriptor, which a session's process holds too."""
        make_private(self._people)
        self._people.chmod(0o700)
        with (self.path / "lock").open("ab") as file:
            deadline = time.monotonic() + _LOCK_PATIENCE_SECONDS
            while True:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError as error:
                    if time.monotonic() > deadline:
                        raise MubridgeError(
                            f"Another station is using {self.path}. Stop it, or give another "
                            "--folder."
                        ) from error
                    time.sleep(0.05)
            yield file.fileno()

    def recover(self) -> None:
        """After a power cut. One person's damaged files must not keep the others out."""
        for leftover in [*self._people.glob(".*.partial"), *self._people.glob("*/.*.partial")]:
            shutil.rmtree(leftover, ignore_errors=True)
        for person in self.people():
            try:
                person.recover()
            except (MubridgeError, OSError) as error:
                logging.getLogger("mubridge").warning("%s: %s", person.folder, error)

    def people(self) -> list[Person]:
        paths = sorted(self._people.iterdir())
        return [Person(path) for path in paths if re.fullmatch(PERSON_ID, path.name)]

    def person(self, identifier: str) -> Person:
        for person in self.people():
            if person.id == identifier:
                return person
        raise MubridgeError("That person is not on this kit.")

    def names(self) -> dict[Person, str | None]:
        """None where the records cannot be read."""
        names: dict[Person, str | None] = dict.fromkeys(self.people())
        for person in names:
            try:
                names[person] = person.records.name()
            except MubridgeError:
                continue
        return names

    def refuse_namesake(self, name: str, but: Person | None = None) -> None:
        """The wrong one would get the other's side and dose."""
        for person, other in self.names().items():
            if person != but and other and other.casefold() == name.casefold():
                raise MubridgeError(f"Somebody on this kit is already called {name}.")

    @contextmanager
    def arriving(self, identifier: str) -> Iterator[Person]:
        """A person's folder that appears whole, or not at all."""
        final = self._people / identifier
        staged = Person(self._people / f".{identifier}.partial")
        try:
            make_private(staged.folder / MODELS)
            yield staged
            if final.exists():  # only now, so that nobody is deleted for a backup that is unsound
                raise MubridgeError(
                    "That backup is sound, but its person is already on this kit. To go back to "
                    "it, first delete them on their Progress page."
                )
            self.refuse_namesake(staged.records.name())
            staged.folder.rename(final)
        finally:
            shutil.rmtree(staged.folder, ignore_errors=True)

    def add_person(self, name: str, day: str, prescription: Prescription) -> Person:
        identifier = secrets.token_hex(4)
        with self.arriving(identifier) as staged:
            Records.create(staged.folder / RECORDS, name, day, prescription)
        return self.person(identifier)

    def chair_settings(self) -> dict | None:
        """The real controller's configuration, if the simulator is to have its limits."""
        return _for_a_chair(read_config(self.chair), self.chair) if self.chair.exists() else None

    def keep_chair(self, file: IO[bytes], filename: str) -> None:
        data = file.read(LARGEST_BYTES + 1)
        _for_a_chair(parse_config(io.BytesIO(data), filename), filename)
        with atomic_write(self.chair) as stored:
            stored.write(data)

    def own_protocols(self) -> dict[str, Path]:
        paths = sorted(self._protocols.glob("[!.]*.[Tt][Oo][Mm][Ll]"))
        return {f"own-{path.stem}": path for path in paths}

    def protocols(self) -> dict[str, Protocol | str]:
        """By name, the shipped ones first. One that cannot be used gives the reason."""
        found: dict[str, Protocol | str] = {}
        shipped = ("attempt", "imagery", "voluntary", "passive")
        paths = {name: protocol.SHIPPED / f"{name}.toml" for name in shipped}
        for name, path in (paths | self.own_protocols()).items():
            try:
                found[name] = Protocol.load(path)
            except (MubridgeError, OSError) as error:
                found[name] = str(error)
        return found

    def add_protocol(self, file: IO[bytes], filename: str) -> None:
        data = file.read(LARGEST_BYTES + 1)
        title = Protocol.read(io.BytesIO(data), filename).title
        make_private(self._protocols)
        name, protocols = label(title).lower(), self.protocols()
        for count in range(1, 100):  # titles in other scripts all have the same label
            path = self._protocols / f"{name}{count if count > 1 else ''}.toml"
            known = protocols.get(f"own-{path.stem}")
            if not known or (isinstance(known, Protocol) and known.title == title):
                with atomic_write(path) as stored:
                    stored.write(data)
                return
        raise MubridgeError("There are too many protocols with titles like that one.")
