"""A station in its own process, a real browser for it, and a scripted screen that needs none."""

import asyncio
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import aiohttp
from playwright.sync_api import Browser, Page, sync_playwright

from mubridge_host.station.prescription import ASSIST, BRAIN, GUIDED, Prescription
from mubridge_host.station.store import backup, records
from mubridge_host.station.store.folder import Folder
from mubridge_host.station.store.person import RECORDS, Person

PIN = "2468"
_MUBRIDGE = (sys.executable, "-m", "mubridge")
TABLET: Any = {"width": 1024, "height": 768}
PHONE: Any = {"width": 375, "height": 667}


class StationProcess:
    """A context manager. It listens on a free loopback port."""

    def __init__(
        self, folder: Path, *options: object, command: Sequence[object] = _MUBRIDGE, **popen: Any
    ) -> None:
        self.folder = Folder(folder)
        self._command = [*map(str, command), "station", "--folder", str(folder)]
        self._command += ["--listen", "127.0.0.1:0", *map(str, options)]
        self._popen = popen

    def __enter__(self) -> "StationProcess":
        # A group of its own, for `kill`. A session of its own would also get a share of the CPU.
        self.process = subprocess.Popen(
            self._command, stdout=subprocess.PIPE, text=True, preexec_fn=os.setpgrp, **self._popen
        )
        assert self.process.stdout
        self.link = self.process.stdout.readline().strip()
        self.process.stdout.close()
        self.origin, _, self.token = self.link.partition("/?token=")
        assert self.token, "the station did not start"
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(15)
        self.kill()

    def kill(self) -> None:
        """As a power cut would: the station and every process of its own."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def workers(self) -> list[int]:
        tasks = Path(f"/proc/{self.process.pid}/task").iterdir()
        return [int(pid) for task in tasks for pid in (task / "children").read_text().split()]


@contextmanager
def chromium(*arguments: str, **options: Any) -> Iterator[Browser]:
    """It can resolve no name but kit.test, which is loopback without localhost's privileges."""
    confined = "--host-resolver-rules=MAP kit.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=[confined, "--no-proxy-server", *arguments],
            **options,
        )
        with closing(browser):
            yield browser


def add_person(page: Page, name: str, side: str = "Right", **numbers: int) -> None:
    """From the first page, as a therapist would."""
    page.get_by_role("link", name="Add a person").click()
    page.get_by_label("Name").fill(name)
    page.get_by_label(side).check()
    for field, value in numbers.items():
        page.locator(f"[name={field}]").fill(str(value))
    for pin in page.locator("[type=password]").all():
        pin.fill(PIN)
    page.get_by_role("button", name="Save").click()
    page.wait_for_url("**/setup")


class ScriptedScreen:
    """A context manager that answers each view at once, as static/line.js does."""

    def __init__(
        self, station: StationProcess, name: str = "script", day: date | None = None
    ) -> None:
        self._station, self._name = station, name
        self.day = day or date.today()
        self.view: dict[str, Any] = {}
        self.answering = True
        self.on_view: Callable[[dict[str, Any]], object] = lambda _: None

    def __enter__(self) -> "ScriptedScreen":
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run(self._connect())
        self.wait_for(lambda view: view)
        return self

    def __exit__(self, *_: object) -> None:
        self._run(self._disconnect())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(120)

    async def _connect(self) -> None:
        headers = {"Origin": self._station.origin, "X-Screen": self._name}
        jar = aiohttp.CookieJar(unsafe=True)
        self._client = aiohttp.ClientSession(self._station.origin, headers=headers, cookie_jar=jar)
        await self._request("GET", f"/?token={self._station.token}")
        self._socket = await self._client.ws_connect(f"/socket/{self._name}")
        self._listening = asyncio.create_task(self._listen())

    async def _disconnect(self) -> None:
        self._listening.cancel()
        await self._client.close()

    async def _listen(self) -> None:
        shown_at: dict[object, float] = {}
        with suppress(ConnectionError):
            async for message in self._socket:
                view, now = message.json(), time.monotonic()
                prompt = view.get("prompt", {}).get("number", -1)
                shown = shown_at.setdefault((view.get("run"), prompt), now)
                beat = {"run": view.get("run"), "stamp": view.get("stamp", 0), "prompt": prompt}
                times = {"shown": shown, "echo": view["sent"], "received": now, "sent": now}
                if self.answering:
                    await self._socket.send_json(beat | times)
                self.view = view
                self.on_view(view)

    async def _request(self, method: str, path: str, **options: Any) -> tuple[int, bytes]:
        cookies = {"mubridge-day": self.day.isoformat()}
        async with self._client.request(method, path, cookies=cookies, **options) as response:
            return response.status, await response.read()

    def get(self, path: str) -> tuple[int, bytes]:
        return self._run(self._request("GET", path))

    def post(self, path: str, file: bytes | None = None, **fields: object) -> dict[str, Any]:
        async def send() -> Any:
            form = aiohttp.FormData(default_to_multipart=True)
            form.add_fields(("sent", "yes"), *((key, str(value)) for key, value in fields.items()))
            if file is not None:
                form.add_field("file", file, filename="upload")
            cookies = {"mubridge-day": self.day.isoformat()}
            async with self._client.post(path, data=form, cookies=cookies) as response:
                return await response.json()

        return self._run(send())

    def start(self, person: Person, kind: str, choice: str = "") -> None:
        answer = self.post(f"/people/{person.id}/start", kind=kind, choice=choice)
        assert "run" in answer, answer
        self.run = answer["run"]

    def order(self, name: str) -> dict[str, Any]:
        return self.post("/order", order=name, run=self.run, stamp=self.view.get("stamp", 0))

    def wait_for(self, condition: Callable[[dict[str, Any]], Any], seconds: float = 90) -> Any:
        deadline = time.monotonic() + seconds
        while not (found := condition(self.view)):
            assert time.monotonic() < deadline, f"timed out at {self.view}"
            time.sleep(0.005)
        return found

    def wait_for_look(self, *looks: str) -> None:
        self.wait_for(lambda view: view.get("prompt", {}).get("look") in looks)

    def wait_for_end(self, seconds: float = 90) -> dict[str, Any]:
        self.wait_for(lambda view: (view.get("ended") or {}).get("run") == self.run, seconds)
        return self.view["ended"]


def enrol(path: Path, name: str = "Ada", day: date | None = None, **plan: Any) -> Person:
    """With no station running."""
    with (folder := Folder(path)).locked():
        prescription = Prescription(**{"side": "right", **plan})
        return folder.add_person(name, str(day or date.today()), prescription)


def stored_person(path: Path, version: int) -> Person:
    """Version 2's is a simulated rider, who passed the direct scheme's check on 4 January 2027."""
    stored = Path(__file__).parent.parent / f"tests/stored/station-{version}/backup.zip"
    with (folder := Folder(path)).locked(), stored.open("rb") as file:
        return backup.restore(folder, file)


def invent_history(person: Person, days: int, skipped: float = 0.0) -> None:
    """Made-up records up to yesterday: each day a calibration, and two sessions of 60 cues."""
    chance, today, kept = random.Random(0), date.today(), person.records
    with closing(sqlite3.connect(person.folder / RECORDS)) as database, database:
        database.execute("PRAGMA synchronous = OFF")
        for ago in (ago for ago in range(days, 0, -1) if chance.random() >= skipped):
            skill, day = 0.3 + 0.4 * (1 - ago / days), str(today - timedelta(ago))
            for choice in ("attempt", ASSIST, chance.choice([BRAIN, BRAIN, GUIDED])):
                kind = records.CALIBRATION if choice == "attempt" else records.THERAPY
                feeling = [chance.randint(0, 2), chance.randint(2, 5)]
                number = database.execute(
                    "INSERT INTO sessions (day, kind, choice, side, simulated, ending, pain, "
                    "fatigue) VALUES (?, ?, ?, 'right', 1, 'Made up.', ?, ?)",
                    [day, kind, choice, *feeling],
                ).lastrowid
                if kind == records.THERAPY:
                    trials = [(number, *_invent_trial(n, choice, skill, chance)) for n in range(75)]
                    database.executemany(f"INSERT INTO trials VALUES (?{', ?' * 13})", trials)
                    database.execute(records.TOTALS, {"session": number, "seconds": 700})
    kept.check()


def _invent_trial(index: int, mode: str, skill: float, chance: random.Random) -> records.Trial:
    trial = records.Trial(
        index + 1, records.CATCH, 12.0 * index, threshold=0.9, detected=chance.random() < 0.08
    )
    if index % 5 == 4:
        return trial._replace(opposite_db=chance.gauss(0, 2), same_db=chance.gauss(0, 2))
    hit = chance.random() < skill
    helped = None if mode == BRAIN else records.ASSISTED
    trial = trial._replace(kind=records.CUE, detected=hit)
    if mode == GUIDED:
        return trial._replace(moved_by=helped)
    rhythms = {"opposite_db": chance.gauss(-4 * skill, 2), "same_db": chance.gauss(-1, 2)}
    return trial._replace(moved_by=records.BY_BRAIN if hit else helped, **rhythms)
