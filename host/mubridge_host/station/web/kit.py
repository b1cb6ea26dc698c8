"""The kit itself: its devices, storage, pairing card, PIN and power."""

import asyncio
import shutil
import subprocess
from typing import IO, Any

import segno
from aiohttp import web
from markupsafe import Markup

from mubridge.errors import MubridgeError
from mubridge.sources.catalogue import TRAITS
from mubridge.sources.choice import LSL
from mubridge.sources.finding import find_ports
from mubridge_host.station.store import backup
from mubridge_host.station.store.settings import Settings
from mubridge_host.station.web.station import Visit, form, page
from mubridge_host.station.wording import for_screen

POWER_OFF = ("systemctl", "--no-ask-password", "poweroff")

routes = web.RouteTableDef()


def pairing_link(address: str, token: str, https: bool) -> str:
    return f"http{'s' * https}://{address}/?token={token}"


@routes.get("/kit")
@page
def kit(visit: Visit) -> web.Response:
    folder, mistake = visit.station.folder, ""
    try:
        settings = Settings.load(folder.settings)
    except MubridgeError as error:
        settings, mistake = Settings(), for_screen(str(error))
    return visit.render(
        "kit",
        settings=settings,
        mistake=mistake,
        boards=[*TRAITS, LSL],
        ports=find_ports(),
        own_protocols=folder.own_protocols(),
        free_bytes=shutil.disk_usage(folder.path).free,
    )


@routes.get("/card")
@page
def card(visit: Visit) -> web.Response:
    request, station = visit.request, visit.station
    is_local = request.url.host in ("localhost", "127.0.0.1", "::1")
    address = station.address if is_local else request.host
    link = pairing_link(address, station.access.token, station.https)
    code = segno.make(link, error="m").svg_inline(omitsize=True, light="#fff", title="Pairing code")
    return visit.render("card", link=link, code=Markup(code))


@routes.post("/kit/settings")
@form
def save_settings(visit: Visit) -> dict[str, Any]:
    settings = Settings.read(visit.fields)
    visit.require_pin()
    settings.save(visit.station.folder.settings)
    return {"said": "Saved. The next session uses these."}


@routes.post("/kit/pin")
@form
def change_pin(visit: Visit) -> dict[str, Any]:
    visit.require_pin()
    visit.station.access.set_pin(visit.typed.get("new_pin", ""), visit.typed.get("new_again", ""))
    return {"said": "The PIN is changed."}


def upload(visit: Visit) -> tuple[IO[bytes], str]:
    if not visit.upload:
        raise MubridgeError("Choose a file first.")
    visit.require_pin()
    return visit.upload


@routes.post("/kit/protocol")
@form
def add_protocol(visit: Visit) -> dict[str, Any]:
    visit.station.folder.add_protocol(*upload(visit))
    return {"said": "It is now offered under Calibrate, in place of any of yours with that title."}


@routes.post("/kit/remove-protocol")
@form
def remove_protocol(visit: Visit) -> dict[str, Any]:
    visit.require_pin()
    if path := visit.station.folder.own_protocols().get(visit.typed.get("protocol", "")):
        path.unlink()
    return {"page": "/kit"}


@routes.post("/kit/restore")
@form
def restore(visit: Visit) -> dict[str, Any]:
    person = backup.restore(visit.station.folder, upload(visit)[0])
    return {"page": f"/people/{person.id}/progress"}


@routes.post("/kit/off")
@form
async def switch_off(visit: Visit) -> dict[str, Any]:
    station = visit.station
    await station.desk.clear()
    if station.simulation:
        asyncio.get_running_loop().call_later(0.2, station.closing.set)
        return {"off": "The simulation has ended. This computer stays on."}
    try:
        await asyncio.to_thread(subprocess.run, POWER_OFF, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise MubridgeError(
            "The station is not allowed to switch this computer off: whoever set the kit up can "
            "allow it. Everything is saved, so you may use its power button."
        ) from error
    return {"off": "The kit is switching off. Wait half a minute, then unplug it."}
