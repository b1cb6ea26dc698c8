"""Starts the station, and ends it in good order."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import segno
from aiohttp import web

from mubridge.bundle import Bundle, locate
from mubridge.computer import local_name
from mubridge.errors import MubridgeError
from mubridge.link import parse_link
from mubridge.service import STATION_PORT
from mubridge_host.station.simulation import Simulation
from mubridge_host.station.store.access import Access
from mubridge_host.station.store.folder import Folder
from mubridge_host.station.web import activities, driving, gate, history, kit, people, scenery
from mubridge_host.station.web.desk import Desk
from mubridge_host.station.web.station import STATION, Station

_STATIC = Path(__file__).parent / "web" / "static"
EVERYWHERE = ("0.0.0.0", "::")


def serve(
    path: Path,
    listen: str,
    *,
    link: str | None = None,
    simulation: Simulation | None = None,
    new_token: bool = False,
    forget_pin: bool = False,
    bundle: Path | None = None,
    https: bool = False,
    heartbeat: Callable[[], None] = lambda: None,
) -> None:
    """`heartbeat` is called once it listens, and each second while it can answer."""
    host, port = split_listen(listen)
    if link:
        parse_link(link)
    if bundle:
        Bundle.load(bundle)
        bundle = locate(bundle).resolve()
    os.umask(0o077)
    folder = Folder(path)
    with folder.locked() as lock:
        access = Access(folder.access, new_token, forget_pin)
        station = Station(folder, access, Desk(lock, simulation), simulation, link, bundle, https)
        try:
            station.settings()
        except MubridgeError as error:  # it starts all the same, so that the Kit page can mend it
            print(error, file=sys.stderr)
        folder.recover()
        asyncio.run(_run(station, host, port, heartbeat))


def split_listen(listen: str) -> tuple[str, int]:
    """A lone port, or `:PORT`, stays on loopback."""
    host, port = listen.strip(), str(STATION_PORT)
    if host.isdecimal() or (":" in host and not host.endswith("]")):
        host, _, port = host.rpartition(":")
    if not port.isdecimal() or int(port) > 65535 or (":" in host and host[0] != "["):
        raise MubridgeError(
            f"--listen {listen} is not understood. Give HOST:PORT, as in 0.0.0.0:{STATION_PORT}."
        )
    return host.strip("[]") or "127.0.0.1", int(port)


def address(host: str, port: int, name: str) -> str:
    """As a screen reaches it. `name` stands for a host that means every network."""
    host = name if host in EVERYWHERE else host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def application(station: Station) -> web.Application:
    app = web.Application(middlewares=[gate.gate])
    app[STATION] = station
    app.on_response_prepare.append(gate.add_headers)
    for module in (people, activities, history, kit, driving, scenery):
        app.add_routes(module.routes)
    app.router.add_static("/static", _STATIC)
    return app


async def _run(station: Station, host: str, port: int, heartbeat: Callable[[], None]) -> None:
    context = None
    if station.https:
        from mubridge_host.station.certificate import tls_context

        context = tls_context(station.folder.certificate)
    # No access log: it would hold the token.
    runner = web.AppRunner(application(station), access_log=None, shutdown_timeout=0.2)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, ssl_context=context).start()
        except OSError as error:
            raise MubridgeError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Give another --listen."
            ) from error
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, station.closing.set)
        _announce(station, host, runner.addresses[0][1])
        while not station.closing.is_set():
            heartbeat()
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(station.closing.wait(), 1)
        await station.desk.clear()
    finally:
        await runner.cleanup()


def _announce(station: Station, host: str, port: int) -> None:
    station.address = address(host, port, local_name())
    link = kit.pairing_link(station.address, station.access.token, station.https)
    print(f"Keeping its data in {station.folder.path}. Ctrl-C stops. Open:", file=sys.stderr)
    print(link, flush=True)
    if sys.stdout.isatty() and host not in ("127.0.0.1", "localhost", "::1"):
        segno.make(link).terminal(compact=True)
