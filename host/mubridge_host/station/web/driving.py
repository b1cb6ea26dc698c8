"""The wheelchair's pages."""

from typing import Any

from aiohttp import web

from mubridge.driving import check
from mubridge.driving.schemes import SCHEMES
from mubridge_host.station import paradigm, spreadsheet
from mubridge_host.station.store.records import COURSE
from mubridge_host.station.web.history import saved_as
from mubridge_host.station.web.kit import upload
from mubridge_host.station.web.station import Visit, form, page

RECENT_COURSES = 8

routes = web.RouteTableDef()


@routes.get("/people/{person}/drive")
@page
def drive(visit: Visit) -> web.Response:
    riding = visit.riding(visit.shown_day.isoformat())
    courses = [(session, ride) for session, ride in riding.history if session.kind == COURSE]
    return visit.render_person(
        "drive",
        riding=riding,
        lengths={name: (each, paradigm.minutes(name)) for name, each in paradigm.LENGTHS.items()},
        check=check,
        recent=courses[:RECENT_COURSES],
        own_limits=visit.station.folder.chair.exists(),
    )


@routes.get(f"/people/{{person}}/{{scheme:{'|'.join(SCHEMES)}}}.mubridge")
@page
def model(visit: Visit) -> web.Response:
    scheme = visit.request.match_info["scheme"]
    path = visit.riding(visit.shown_day.isoformat()).models[scheme].path
    return web.Response(body=path.read_bytes(), headers=saved_as(visit, f"{scheme}.mubridge"))


@routes.get("/people/{person}/rides.csv")
@page
def rides(visit: Visit) -> web.Response:
    body, headers = spreadsheet.rides_csv(visit.person.records), saved_as(visit, "rides.csv")
    return web.Response(body=body, headers=headers, content_type="text/csv", charset="utf-8")


@routes.post("/kit/chair")
@form
def set_limits(visit: Visit) -> dict[str, Any]:
    visit.station.folder.keep_chair(*upload(visit))
    return {"said": "The simulator now has that controller's ramps and limits."}
