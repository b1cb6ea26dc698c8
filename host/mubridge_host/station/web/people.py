"""Choosing a person, their prescription, and the pages of their day."""

from typing import Any

from aiohttp import web

from mubridge_host.station.prescription import ASSIST, BRAIN, LIMITS, MODES, PASSIVE, Prescription
from mubridge_host.station.progress import Totals
from mubridge_host.station.protocol import Protocol
from mubridge_host.station.store.records import CALIBRATION, CHAIR_KINDS
from mubridge_host.station.today import Today
from mubridge_host.station.web import wiring
from mubridge_host.station.web.station import Visit, form, page

LONGEST_NAME = 80

routes = web.RouteTableDef()


def _today(visit: Visit) -> Today:
    return Today.of(visit.person.records, visit.shown_day.isoformat())


@routes.get("/")
@page
def choose(visit: Visit) -> web.Response:
    names = visit.station.folder.names().items()
    return visit.render("people", people=sorted(names, key=lambda each: (each[1] or "").casefold()))


@routes.get("/new")
@page
def new_person(visit: Visit) -> web.Response:
    return visit.render("prescription", name="", plan=Prescription(""), limits=LIMITS)


@routes.post("/new")
@form
def add_person(visit: Visit) -> dict[str, Any]:
    name, plan = visit.fields.text("name", LONGEST_NAME), Prescription.read(visit.fields)
    visit.require_pin()
    return {"page": f"/people/{visit.station.folder.add_person(name, visit.day, plan).id}/setup"}


@routes.get("/people/{person}/prescription")
@page
def prescription(visit: Visit) -> web.Response:
    plan = visit.person.records.prescription()
    plan = plan if plan.has_hand else Prescription(plan.side)  # with the usual dose, to start from
    return visit.render_person("prescription", plan=plan, limits=LIMITS)


@routes.post("/people/{person}/prescription")
@form
def prescribe(visit: Visit) -> dict[str, Any]:
    name, plan = visit.fields.text("name", LONGEST_NAME), Prescription.read(visit.fields)
    visit.require_pin()
    visit.refuse_if_in_session()
    visit.station.folder.refuse_namesake(name, but=visit.person)
    visit.person.records.prescribe(name, visit.day, plan)
    return {"page": f"/people/{visit.person.id}/setup"}


@routes.get("/people/{person}/setup")
@page
def set_up(visit: Visit) -> web.Response:
    settings = visit.station.settings()
    drawn = {"wires": wiring.wires(settings), "ear_clips": wiring.ear_clips(settings)}
    today = _today(visit) if visit.person.records.prescription().has_hand else None
    return visit.render_person("setup", today=today, **drawn)


@routes.get("/people/{person}/calibrate")
@page
def calibrate(visit: Visit) -> web.Response:
    today, found = _today(visit), visit.station.folder.protocols()
    protocols = {name: each for name, each in found.items() if isinstance(each, Protocol)}
    trainers = [name for name, each in protocols.items() if each.task != PASSIVE]
    past = (s.choice for s in reversed(visit.person.records.sessions()) if s.kind == CALIBRATION)
    return visit.render_person(
        "calibrate",
        today=today,
        refit=visit.needs_refitting,
        protocols=protocols,
        unusable=[each for each in found.values() if isinstance(each, str)],
        suggested=next((choice for choice in past if choice in trainers), trainers[0]),
        returning=bool(visit.person.records.last_with_control(today.prescription.side)),
    )


@routes.get("/people/{person}/therapy")
@page
def therapy(visit: Visit) -> web.Response:
    today = _today(visit)
    # Without a reliable trigger, the mode that misses no repetition comes first.
    order = [BRAIN] * today.reads_well + [ASSIST, *MODES]
    suggested = next((mode for mode in order if not today.obstacle(mode)), None)
    return visit.render_person(
        "therapy", today=today, suggested=suggested, refit=visit.needs_refitting
    )


@routes.get(r"/people/{person}/sessions/{session:\d{1,9}}")
@page
def result(visit: Visit) -> web.Response:
    session = visit.person.records.session(int(visit.request.match_info["session"]))
    if session.kind in CHAIR_KINDS:
        riding = visit.riding(visit.shown_day.isoformat())
        rides = {ride.scheme: ride for own, ride in riding.history if own == session}
        return visit.render_person("ride", session=session, rides=rides, riding=riding)
    return visit.render_person("session", session=session, totals=Totals([session]))


@routes.post(r"/people/{person}/sessions/{session:\d{1,9}}")
@form
def rate(visit: Visit) -> dict[str, Any]:
    records = visit.person.records
    session = records.session(int(visit.request.match_info["session"]))
    ratings = {name: visit.fields.whole(name, 0, 10) for name in ("pain", "fatigue")}
    records.update(session.number, **ratings)
    return {"page": f"/people/{visit.person.id}/progress"}
