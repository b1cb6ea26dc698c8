"""Starting, steering and stopping an activity, and the socket that shows it."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aiohttp import WSMsgType, web

from mubridge.driving.schemes import SCHEMES
from mubridge.errors import MubridgeError
from mubridge_host.station import messages, paradigm
from mubridge_host.station.messages import SIGNAL_CHECK, Job, Order
from mubridge_host.station.prescription import MODES
from mubridge_host.station.store.records import (
    CALIBRATION,
    CHAIR_KINDS,
    COURSE,
    NAVIGATION,
    THERAPY,
)
from mubridge_host.station.store.reserve import Reserve
from mubridge_host.station.today import Today
from mubridge_host.station.web.desk import Desk
from mubridge_host.station.web.station import STATION, Visit, form
from mubridge_host.station.web.viewer import Viewer
from mubridge_host.station.worlds import COURSES

MOST_SCREENS = 32
EEG_SESSION_BYTES, PASSIVE_SESSION_BYTES = 50 * 2**20, 2**20
_IDLE_VIEW_SECONDS = 0.5
_ORDERS = (
    messages.RESUME,
    messages.FINISH,
    messages.OPEN_HAND,
    messages.IMPEDANCE,
    messages.ANSWER,
)

routes = web.RouteTableDef()


@routes.post("/people/{person}/start")
@form
async def start(visit: Visit) -> dict[str, Any]:
    desk = visit.station.desk
    desk.refuse_if_busy()
    job, reserve = await asyncio.to_thread(_prepare, visit)
    await desk.clear()
    if str(desk.stops) != visit.stops:
        raise MubridgeError("Stop was pressed, so nothing was started.")
    return {"run": desk.start(job, reserve)}


def _prepare(visit: Visit) -> tuple[Job, Reserve]:
    station, fields, person = visit.station, visit.fields, visit.person
    kind = fields.choice("kind", (SIGNAL_CHECK, CALIBRATION, THERAPY, *CHAIR_KINDS))
    choice, protocol, obstacle = "", None, ""
    if kind == THERAPY:
        choice = fields.choice("choice", MODES)
        obstacle = Today.of(person.records, visit.day).obstacle(choice)
    elif kind == CALIBRATION:
        choice = visit.typed.get("choice", "")
        protocol = station.folder.protocols().get(choice, "That protocol is no longer here.")
        if isinstance(protocol, str):
            raise MubridgeError(protocol)
        obstacle = Today.of(person.records, visit.day).protocol_obstacle(protocol)
    elif kind == NAVIGATION:
        choice = fields.choice("choice", paradigm.LENGTHS)
    elif kind in CHAIR_KINDS:
        choice = fields.choice("choice", SCHEMES)
        obstacle = visit.riding(visit.day).obstacle(kind, choice)
    if obstacle:
        raise MubridgeError(obstacle)
    job = Job(
        kind, choice, person, visit.day, station.settings(), protocol, deployed=station.deployed
    )
    if kind == COURSE:
        course = fields.choice("course", COURSES)
        job = replace(job, course=course, chair=station.folder.chair_settings())
    job = job.with_ports_found(board=not station.simulation)
    reserve = Reserve(station.folder.path)
    if kind != SIGNAL_CHECK:
        reserve.set_aside(EEG_SESSION_BYTES if job.needs_cap else PASSIVE_SESSION_BYTES)
    if job.moves_hand:
        if visit.needs_refitting:
            if not visit.typed.get("pin"):
                raise MubridgeError(
                    "Somebody else wore the exoskeleton last. The therapist must fit it to this "
                    "person, then give the PIN."
                )
            visit.require_pin()
        station.access.set_wearer(person.id)
    return job, reserve


@routes.post("/order")
@form
async def order(visit: Visit) -> dict[str, Any]:
    desk, name = visit.station.desk, visit.fields.choice("order", _ORDERS)
    try:
        stamp = float(visit.typed.get("stamp") or 0)
    except ValueError as error:
        raise MubridgeError("That order has no time on it.") from error
    if desk.running and desk.running.id == visit.typed.get("run"):
        desk.order(Order(name, stamp))
    return {}


@routes.post("/stop")
async def stop(request: web.Request) -> web.Response:
    """From any paired screen, and behind no lock."""
    request.app[STATION].desk.stop()
    return web.json_response({})


@routes.post("/control")
async def take_control(request: web.Request) -> web.Response:
    request.app[STATION].desk.claim(Visit(request).screen, by_force=True)
    return web.json_response({})


@routes.get("/socket/{screen:[0-9a-z]{1,40}}")
async def socket(request: web.Request) -> web.StreamResponse:
    desk, screen = request.app[STATION].desk, request.match_info["screen"]
    if len(desk.viewers) >= MOST_SCREENS:
        return web.Response(status=503, text="Too many screens are open.\n")
    line = web.WebSocketResponse(heartbeat=10, compress=False, max_msg_size=1024, timeout=1)
    await line.prepare(request)
    viewer = desk.viewers[screen] = Viewer()
    feeding = asyncio.create_task(_feed(line, desk, screen, viewer))
    try:
        async for message in line:
            if message.type != WSMsgType.TEXT:
                break
            if message.data == "stop":
                desk.stop()
                continue
            try:
                viewer.hear(message.data)
            except ValueError:
                break
            desk.hear(screen)
    finally:
        feeding.cancel()
        if desk.viewers.get(screen) is viewer:  # else the page has already connected again
            desk.leave(screen)
    return line


async def _feed(line: web.WebSocketResponse, desk: Desk, screen: str, viewer: Viewer) -> None:
    """Always the newest view. A stalled page holds up only its own task."""
    with suppress(ConnectionError):
        while True:
            viewer.changed.clear()
            await line.send_json(desk.view_for(screen))
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(viewer.changed.wait(), _IDLE_VIEW_SECONDS)
