"""What every handler shares, and the two shapes that a handler takes."""

import asyncio
import functools
import inspect
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import IO, Any

from aiohttp import BodyPartReader, web
from aiohttp.http import HttpProcessingError
from jinja2 import Environment, PackageLoader, StrictUndefined

from mubridge.driving.ride import SUPERVISED
from mubridge.driving.schemes import SCHEMES
from mubridge.errors import MubridgeError
from mubridge.fields import Fields
from mubridge_host.station import endings, prescription, wording
from mubridge_host.station.riding import Riding
from mubridge_host.station.simulation import Simulation
from mubridge_host.station.store.access import Access
from mubridge_host.station.store.backup import room_for_upload
from mubridge_host.station.store.folder import Folder
from mubridge_host.station.store.person import Person
from mubridge_host.station.store.settings import Settings
from mubridge_host.station.web.desk import Desk
from mubridge_host.station.worlds import COURSES

PLAUSIBLE_YEARS = range(2026, 2100)
_LONGEST_FIELD, _MOST_FIELDS = 4096, 50

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@dataclass
class Station:
    folder: Folder
    access: Access
    desk: Desk
    simulation: Simulation | None
    link: str | None  #: from the command line, in place of the settings'
    deployed: Path | None = None  #: a model to drive with, for those who have none
    https: bool = False
    address: str = ""  #: host and port, as another computer reaches them
    forms: asyncio.Lock = field(default_factory=asyncio.Lock)
    closing: asyncio.Event = field(default_factory=asyncio.Event)

    def settings(self) -> Settings:
        stored = Settings.load(self.folder.settings)
        settings = self.simulation.settings(stored) if self.simulation else stored
        return replace(settings, link=self.link or settings.link)


STATION = web.AppKey("station", Station)
_templates = Environment(
    loader=PackageLoader(__name__.rpartition(".")[0]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(
    MODES=prescription.MODES, endings=endings, verdict_in_words=wording.verdict_in_words
)
_templates.globals.update(SCHEMES=SCHEMES, COURSES=COURSES, SUPERVISED=SUPERVISED)
_templates.filters.update(day=wording.day, figure=wording.figure, counted=wording.counted)


class Visit:
    """A request, with its form if it has one."""

    def __init__(self, request: web.Request) -> None:
        self.request, self.station = request, request.app[STATION]
        self.typed: dict[str, str] = {}
        #: How many stops the screen knew of when it sent this.
        self.stops = request.headers.get("X-Stops") or str(self.station.desk.stops)
        self.upload: tuple[IO[bytes], str] | None = None

    @property
    def fields(self) -> Fields:
        return Fields(self.typed)

    @functools.cached_property
    def person(self) -> Person:
        return self.station.folder.person(self.request.match_info["person"])

    @property
    def screen(self) -> str:
        return self.request.headers.get("X-Screen", "")

    @property
    def _tablet_day(self) -> date | None:
        with suppress(ValueError):
            day = date.fromisoformat(self.request.cookies.get("mubridge-day", ""))
            return day if day.year in PLAUSIBLE_YEARS else None

    @property
    def shown_day(self) -> date:
        """The page loads again if the tablet disagrees."""
        return self._tablet_day or date.today()

    @property
    def day(self) -> str:
        """For the records. The kit may have no clock, so only the tablet's will do."""
        if not self._tablet_day:
            raise MubridgeError("This screen's date is wrong. Correct it in the device's settings.")
        return self._tablet_day.isoformat()

    def riding(self, day: str) -> Riding:
        return Riding(self.person, day, self.station.deployed, bool(self.station.simulation))

    def require_pin(self) -> None:
        """The first form that needs a PIN sets it."""
        access, pin = self.station.access, self.typed.get("pin", "")
        if access.has_pin:
            access.check_pin(pin)
        else:
            access.set_pin(pin, self.typed.get("pin_again", ""))

    @property
    def needs_refitting(self) -> bool:
        """The controller holds one fitting, and cannot tell whose hand is in it."""
        wearer = self.station.access.wearer
        return not self.station.simulation and wearer not in ("", self.person.id)

    def refuse_if_in_session(self) -> None:
        running = self.station.desk.running
        if running and running.job.person == self.person:
            self.station.desk.refuse_if_busy()

    def render(self, template: str, status: int = 200, **values: Any) -> web.Response:
        shared = {
            "template": template,
            "simulated": bool(self.station.simulation),
            "has_pin": self.station.access.has_pin,
            "today_is": self.shown_day,
            "person": None,
        }
        text = _templates.get_template(f"{template}.html").render(shared | values)
        # A file's name need not be valid UTF-8.
        body = text.encode(errors="replace")
        return web.Response(body=body, status=status, content_type="text/html", charset="utf-8")

    def render_person(self, template: str, **values: Any) -> web.Response:
        records = self.person.records
        own = {"name": records.name(), "has_hand": records.prescription().has_hand}
        return self.render(template, person=self.person, **own, **values)

    def render_problem(self, problem: str) -> web.Response:
        """Offers to delete a person whose records cannot be read, to make way for a backup."""
        asked, names = self.request.match_info.get("person"), self.station.folder.names()
        unreadable = any(person.id == asked and name is None for person, name in names.items())
        return self.render("problem", 400, problem=problem, unreadable=unreadable and asked)

    async def read_form(self, stack: ExitStack) -> None:
        if self.request.content_type != "multipart/form-data":
            raise MubridgeError("That is not a form from one of these pages.")
        parts = await self.request.multipart()
        for _ in range(_MOST_FIELDS):
            if not isinstance(part := await parts.next(), BodyPartReader):
                return
            if part.filename:
                self.upload = await self._spool(part, stack), part.filename
                continue
            data = b""
            while chunk := await part.read_chunk():
                if len(data := data + chunk) > _LONGEST_FIELD:
                    raise MubridgeError("Something that you typed is far too long.")
            name, text = part.name or "", data.decode(errors="replace")
            self.typed[name] = f"{self.typed[name]},{text}" if name in self.typed else text

    async def _spool(self, part: BodyPartReader, stack: ExitStack) -> IO[bytes]:
        """Beside the records, since /tmp may be small, and is not private."""
        folder = self.station.folder
        self.station.desk.refuse_if_busy()  # the disk has a session to keep up with
        if not 0 < (self.request.content_length or 0) <= room_for_upload(folder) / 2:
            raise MubridgeError("The kit's storage has no room for that file.")
        file = stack.enter_context(tempfile.TemporaryFile(dir=folder.path))  # noqa: SIM115
        while chunk := await part.read_chunk(2**20):
            await asyncio.to_thread(file.write, chunk)
        file.seek(0)
        return file


def _explained(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"The kit's storage failed: {error.strerror or error}."
    return wording.for_screen(str(error))


def page(handle: Callable[[Visit], Any]) -> Handler:
    """A plain function runs in a thread, so that no page can delay a stop."""

    async def handler(request: web.Request) -> web.StreamResponse:
        visit = Visit(request)
        try:
            return await _call(handle, visit)
        except (MubridgeError, OSError) as error:
            return await asyncio.to_thread(visit.render_problem, _explained(error))

    return handler


def form(handle: Callable[[Visit], Any]) -> Handler:
    """One at a time, and only from the screen in control. The result is for static/forms.js."""

    async def handler(request: web.Request) -> web.StreamResponse:
        visit = Visit(request)
        try:
            with ExitStack() as stack:
                visit.station.desk.claim(visit.screen)
                try:
                    await visit.read_form(stack)
                except (ValueError, AssertionError, HttpProcessingError) as error:
                    raise MubridgeError("The form did not arrive whole. Send it again.") from error
                async with visit.station.forms:
                    return web.json_response(await _call(handle, visit))
        except (MubridgeError, OSError) as error:
            return web.json_response({"error": _explained(error)}, status=400)

    return handler


async def _call(handle: Callable[[Visit], Any], visit: Visit) -> Any:
    if inspect.iscoroutinefunction(handle):
        return await handle(visit)
    return await asyncio.to_thread(handle, visit)
