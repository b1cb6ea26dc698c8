"""The one activity that may be running, the pages that watch it, and the one in control."""

import asyncio
import logging
import secrets
import time
from contextlib import ExitStack, suppress
from typing import Any

from mubridge.errors import MubridgeError
from mubridge_host.station.endings import RELEASE, STATION_STOPPED
from mubridge_host.station.messages import (
    FINISH,
    PAUSE,
    SCREEN_LOST,
    SIGNAL_CHECK,
    Job,
    Order,
    Outcome,
    spawn,
)
from mubridge_host.station.simulation import Simulation
from mubridge_host.station.store.reserve import Reserve
from mubridge_host.station.web.viewer import Viewer
from mubridge_host.station.wording import for_screen

CONTROL_SECONDS = 3  # a screen that is silent for this long gives up control
_GRACE_SECONDS = 5
_CRASHED = "The session's program stopped by itself. What came before is kept."


class Running:
    def __init__(
        self, job: Job, reserve: Reserve, lock: int, simulation: Simulation | None
    ) -> None:
        self.id, self.devices = secrets.token_hex(4), ExitStack()
        self.job = self.devices.enter_context(simulation.plugged_in(job)) if simulation else job
        self.process, self.mailbox = spawn("mubridge_host.station.live", [lock])
        self.mailbox.post((self.job, reserve))
        self.view: dict[str, Any] = {}
        self.outcome = Outcome(error=_CRASHED)
        self.cut_off = False
        self.over = asyncio.Event()


class Desk:
    """Runs on the event loop's thread."""

    def __init__(self, lock: int, simulation: Simulation | None) -> None:
        self._lock, self._simulation = lock, simulation
        self.running: Running | None = None
        self.viewers: dict[str, Viewer] = {}
        self.stops, self._boot = 0, secrets.token_hex(4)
        self._holder: str | None = None
        self._ended: dict[str, Any] | None = None

    def view_for(self, screen: str) -> dict[str, Any]:
        view = {"yours": screen == self._holder, "taken": self._is_anothers(screen)}
        if running := self.running:
            job = running.job
            view |= {"run": running.id, "kind": job.kind, "person": job.person.id, **running.view}
        return {
            **view,
            "boot": self._boot,
            "stops": self.stops,
            "ended": self._ended,
            "sent": time.monotonic(),
        }

    def _changed(self) -> None:
        for viewer in self.viewers.values():
            viewer.changed.set()

    def _is_anothers(self, screen: str) -> bool:
        holder = self.viewers.get(self._holder) if self._holder else None
        alive = holder and time.monotonic() - holder.heard_at < CONTROL_SECONDS
        return bool(alive) and screen != self._holder

    @property
    def _is_paused(self) -> bool:
        return bool(self.running and self.running.view.get("reason"))

    def claim(self, screen: str, by_force: bool = False) -> None:
        if self._is_anothers(screen) and not by_force:
            raise MubridgeError("Another screen has control. Press Take control first.")
        if screen != self._holder:
            # Else it has paused already, and this screen may be asking to carry on.
            if self._holder in self.viewers and (by_force or not self._is_paused):
                self._pause("Another screen took control, so everything stopped.")
            self._holder = screen
            self._changed()

    def hear(self, screen: str) -> None:
        viewer, running = self.viewers.get(screen), self.running
        if screen == self._holder and viewer and running and viewer.run == running.id:
            running.mailbox.post(viewer.beat)

    def leave(self, screen: str) -> None:
        del self.viewers[screen]
        if screen == self._holder:
            self._pause(SCREEN_LOST)
            self._changed()

    def _pause(self, reason: str) -> None:
        """A signal check moves nothing, and goes on."""
        if self.running and self.running.job.kind != SIGNAL_CHECK:
            self.order(Order(PAUSE, reason=reason))

    def stop(self) -> None:
        self.stops += 1
        self._changed()
        self.order(Order(PAUSE, reason="Nothing moves until you carry on."))

    def order(self, order: Order) -> None:
        if not (running := self.running):
            return
        self.hear(self._holder or "")  # a screen that has only now claimed control
        if order.name == FINISH and not running.view:  # still connecting, which can take long
            running.outcome = Outcome()
            running.process.kill()
        elif not running.mailbox.post(order) and order.name == PAUSE:
            running.process.kill()

    def refuse_if_busy(self) -> None:
        if self.running and self.running.job.kind != SIGNAL_CHECK:
            raise MubridgeError("A session is open. Finish it first.")

    async def clear(self) -> None:
        """End whatever is running, and wait until it has."""
        if running := self.running:
            running.cut_off = running.job.kind != SIGNAL_CHECK
            running.mailbox.hang_up()
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(running.over.wait(), _GRACE_SECONDS)
            running.process.kill()
            await running.over.wait()

    def start(self, job: Job, reserve: Reserve) -> str:
        assert not self.running
        running = self.running = Running(job, reserve, self._lock, self._simulation)
        asyncio.get_running_loop().add_reader(running.mailbox.end, self._read, running)
        self._changed()
        return running.id

    def _read(self, running: Running) -> None:
        while (message := running.mailbox.take()) is not None:
            if isinstance(message, Outcome):
                running.outcome = message
            else:
                running.view = message
        if self._simulation:
            self._simulation.follow(running.view)
        if running.mailbox.closed:
            asyncio.get_running_loop().remove_reader(running.mailbox.end)
            self._closing = asyncio.create_task(self._close(running))
        self._changed()

    async def _close(self, running: Running) -> None:
        person, (session, error) = running.job.person, running.outcome
        if running.cut_off:  # its page would be asked of a station that has gone
            session, error = None, STATION_STOPPED
        try:
            await asyncio.to_thread(running.process.wait)
            await asyncio.to_thread(running.devices.close)
            await asyncio.to_thread(person.recover)
        except (MubridgeError, OSError) as failure:  # the next start tries again
            logging.getLogger("mubridge").warning("%s", failure)
        finally:
            running.mailbox.end.close()
            if error and running.view and running.job.moves_hand:
                error += f" {RELEASE}"
            page = session and f"/people/{person.id}/sessions/{session}"
            self._ended = {"run": running.id, "page": page, "error": for_screen(error)}
            self.running = None
            running.over.set()
            self._changed()
