"""A person's progress and report, and taking their data off the kit."""

import asyncio
import io
import shutil
from collections.abc import Callable
from typing import Any

from aiohttp import web

from mubridge.errors import MubridgeError
from mubridge.recorder.bids import label
from mubridge_host.station import spreadsheet
from mubridge_host.station.progress import Progress
from mubridge_host.station.store.backup import write_backup
from mubridge_host.station.store.person import discard
from mubridge_host.station.web.charts import progress_charts
from mubridge_host.station.web.station import Visit, form, page

SPANS = {"4": "4 weeks", "12": "12 weeks", "52": "A year", "all": "All"}
RECENT_SESSIONS = 10
_TABLES = {"sessions": spreadsheet.sessions_csv, "trials": spreadsheet.trials_csv}

routes = web.RouteTableDef()


@routes.get("/people/{person}/{template:progress|report}")
@page
def progress(visit: Visit) -> web.Response:
    span = span if (span := visit.request.query.get("weeks")) in SPANS else "12"
    sessions, prescriptions = visit.person.records.sessions(), visit.person.records.prescriptions()
    summed = Progress(
        sessions, prescriptions, visit.shown_day, None if span == "all" else int(span)
    )
    return visit.render_person(
        visit.request.match_info["template"],
        progress=summed,
        charts=progress_charts(summed),
        plan=prescriptions[-1][1],
        ever_had_hand=any(plan.has_hand for _, plan in prescriptions),
        recent=sessions[: -RECENT_SESSIONS - 1 : -1],
        span=span,
        spans=SPANS,
        free_bytes=shutil.disk_usage(visit.person.folder).free,
    )


def saved_as(visit: Visit, ending: str) -> dict[str, str]:
    name = label(visit.person.records.name())
    return {"Content-Disposition": f'attachment; filename="{name}-{visit.shown_day}-{ending}"'}


@routes.get("/people/{person}/{table:sessions|trials}.csv")
@page
def table(visit: Visit) -> web.Response:
    which = visit.request.match_info["table"]
    body, headers = _TABLES[which](visit.person.records), saved_as(visit, f"{which}.csv")
    return web.Response(body=body, headers=headers, content_type="text/csv", charset="utf-8")


class _Outflow(io.RawIOBase):
    def __init__(self, send: Callable[[bytes], object]) -> None:
        self._send = send

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._send(bytes(data))
        return len(data)


@routes.get("/people/{person}/{which:backup|records}.zip")
@page
async def backup(visit: Visit) -> web.StreamResponse:
    """Streamed, so that it works on a full disk."""
    visit.refuse_if_in_session()
    which, loop = visit.request.match_info["which"], asyncio.get_running_loop()
    response = web.StreamResponse(headers=await asyncio.to_thread(saved_as, visit, f"{which}.zip"))
    response.content_type = "application/zip"

    def send(data: bytes) -> None:
        asyncio.run_coroutine_threadsafe(response.write(data), loop).result(timeout=60)

    def write() -> None:
        with io.BufferedWriter(_Outflow(send), 2**20) as file:
            write_backup(visit.person, file, with_eeg=which == "backup")

    await response.prepare(visit.request)
    try:
        await asyncio.to_thread(write)
    except (MubridgeError, OSError, asyncio.TimeoutError):
        if transport := visit.request.transport:
            transport.abort()  # so that the browser does not keep a part for the whole
    return response


@routes.post("/people/{person}/delete")
@form
def delete(visit: Visit) -> dict[str, Any]:
    everything = visit.fields.choice("what", ("eeg", "everything")) == "everything"
    visit.require_pin()
    visit.refuse_if_in_session()
    if everything:
        discard(visit.person.folder)
        return {"page": "/"}
    visit.person.delete_eeg()
    return {"said": "The EEG recordings are deleted. The records and models are kept."}
