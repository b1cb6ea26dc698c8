"""A session on a made-up clock: the station's loop, recorder and records, the real link and
firmware, and a simulated user. It runs far faster than real time, and the same way every time."""

import random
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from datetime import date
from typing import Any
from unittest.mock import patch

from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.controller import SteppedController
from mubridge.emulator.pins import chair_settings, hand_settings
from mubridge.emulator.user import SimulatedUser
from mubridge.link import Link
from mubridge.relay import Relay
from mubridge.sources import Chunk, StreamInfo
from mubridge.status import SIDES
from mubridge.timing import HOP_SECONDS
from mubridge_host.station.live import trainer
from mubridge_host.station.live.screen import Screen
from mubridge_host.station.live.sitting import Sitting
from mubridge_host.station.live.work import Metronome, plan_for
from mubridge_host.station.messages import FINISH, Beat, Job, Order
from mubridge_host.station.protocol import SHIPPED, Protocol
from mubridge_host.station.simulation import Simulation
from mubridge_host.station.store.person import Person
from mubridge_host.station.store.records import (
    CALIBRATION,
    NAVIGATION,
    THERAPY,
    Ride,
    Session,
    Trial,
)
from mubridge_host.station.store.reserve import Reserve
from mubridge_host.station.store.settings import Settings

_BATCH = 50
_LONGEST_SECONDS = 3600  # a ride goes on until it is ended


class PromptRelay(Relay[Any]):
    """Delivers by count, not by the wall clock."""

    def __enter__(self) -> "PromptRelay":
        return self

    def put(self, item: Any) -> None:
        self._items.append(item)
        if len(self._items) >= _BATCH:
            self.close()

    def close(self, patience_seconds: float | None = None) -> bool:
        self._consume([self._items.popleft() for _ in range(len(self._items))])
        return True


class Lockstep:
    """Plays the board, the wire, the screen's mailbox and the trainer.

    `each_hop` may give orders, or set `answering`, `stale` or the user's state.
    """

    def __init__(self, person: Person, user: SimulatedUser, day: date | None = None) -> None:
        self.person, self.user, self.day = person, user, str(day or date.today())
        self._simulation = Simulation()
        self._simulation.user = user
        self.each_hop: Callable[[Lockstep], object] = lambda _: None
        self.obeys = True  #: tries when asked to
        self.seed = 0

    def calibrate(self, protocol: Protocol | str = "attempt") -> Session:
        name = protocol if isinstance(protocol, str) else "own"
        loaded = Protocol.load(SHIPPED / f"{name}.toml") if isinstance(protocol, str) else protocol
        return self._play(Job(CALIBRATION, name, self.person, self.day, Settings(), loaded, True))

    def treat(self, mode: str) -> Session:
        return self._play(Job(THERAPY, mode, self.person, self.day, Settings(), None, True))

    def navigate(self, length: str = "short") -> Session:
        return self.ride(NAVIGATION, length)

    def ride(self, kind: str, choice: str, course: str = "", **more: Any) -> Session:
        job = Job(
            kind, choice, self.person, self.day, Settings(link="virtual"), None, True, course=course
        )
        return self._play(replace(job, **more))

    def scores(self, session: Session) -> dict[str, Ride]:
        return {r.scheme: r for r in self.person.records.rides() if r.session == session.number}

    def _play(self, job: Job) -> Session:
        self.time_s = self._began = 0.0
        self._is_for_chair = job.is_for_chair
        self.view: dict[str, Any] = {}
        self.answering, self.stale, self.closed = True, False, False
        #: (time_s, side or None) each time that the firmware's motion changed.
        self.motions: list[tuple[float, str | None]] = []
        self._inbox: deque[Beat | Order] = deque()
        self._shown_at: dict[int, float] = {}
        self._answers: list[trainer.Answer] = []
        self.info = StreamInfo(MOTOR_MONTAGE, 250.0) if job.needs_cap else Metronome.info
        settings = chair_settings() if job.is_for_chair else hand_settings(*SIDES)
        self.firmware = SteppedController(settings, self._after_pass)
        stand_in: Any = self
        with ExitStack() as stack:
            stack.enter_context(patch("time.monotonic", lambda: self.now))
            stack.enter_context(patch("mubridge.recorder.Relay", PromptRelay))
            link = Link("lockstep", lambda: self.firmware, lambda _: self.firmware.key)
            plan = plan_for(job)(
                job,
                stand_in,
                link if job.moves else None,
                stand_in if job.trains else None,
                Reserve(self.person.folder),
                Screen(stand_in),
            )
            self.plan, sitting = plan, Sitting(plan, stand_in)
            sitting.play(random.Random(self.seed))
            number = sitting.conclude().session
        assert number
        return self.person.records.session(number)

    def trials(self, session: Session) -> list[Trial]:
        return dict(self.person.records.each_with_trials())[session]

    @property
    def look(self) -> str:
        return self.view.get("prompt", {}).get("look", "")

    @property
    def shown_s(self) -> float:
        """When the screen showed this prompt, in the recording."""
        return self._shown_at[self.view["prompt"]["number"]] - self._began

    @property
    def moving(self) -> str | None:
        """By the firmware's own account."""
        motion = self.firmware.supervisor.actuator.motion
        return next((side for axis, side in enumerate(SIDES) if motion(axis)), None)

    def order(self, name: str, stamp: float | None = None) -> None:
        self._inbox.append(Order(name, self.view["stamp"] if stamp is None else stamp, "Told to."))

    @property
    def now(self) -> float:
        return self.firmware.now_s

    def _after_pass(self, _: float) -> None:
        if self.moving != (self.motions[-1][1] if self.motions else None):
            self.motions.append((self.now - self._began, self.moving))

    def chunks(self) -> Iterator[Chunk]:
        self._began = self.now + 1 / self.info.rate_hz  # when the first sample is taken
        due = self.now
        while True:
            assert self.time_s < _LONGEST_SECONDS, f"stuck at {self.view}"
            due += HOP_SECONDS
            self.firmware.advance(due - self.now)
            self._simulation.follow(self.view if self.obeys else {})
            if not self._is_for_chair:
                self.user.moved = self.moving
            self.each_hop(self)
            self.time_s += HOP_SECONDS
            samples = self.user.read(round(HOP_SECONDS * self.info.rate_hz))
            yield Chunk(samples[:, : len(self.info.channels)], None, self.stale)

    def post(self, view: dict[str, Any]) -> None:
        self.view, number = view, view["prompt"]["number"]
        if self.answering:
            shown_at = self._shown_at.setdefault(number, self.now + 0.02)
            self._inbox.append(Beat(view["stamp"], number, shown_at, 0.001))

    def take(self) -> Beat | Order | None:
        return self._inbox.popleft() if self._inbox else None

    def ask(self, question: trainer.Answerable) -> None:
        self._answers.append(question.answer())

    def answer(self) -> trainer.Answer | None:
        return self._answers.pop() if self._answers else None


def trying_only_once(linger_s: float, seconds: float) -> Callable[[Lockstep], None]:
    """A script: no effort after the first stroke. The brain answers each, and for a while after."""
    moved_s = -100.0

    def script(rig: Lockstep) -> None:
        nonlocal moved_s
        if rig.moving:
            rig.obeys, moved_s = False, rig.time_s
        if rig.time_s < moved_s + linger_s:
            rig.user.moved = "right"
        if rig.time_s > seconds:
            rig.order(FINISH)

    return script


def run_script(rig: Lockstep, script: Callable[[Lockstep], Iterator[None]]) -> None:
    """`script(rig)` is a generator that yields each hop."""
    steps = script(rig)
    rig.each_hop = lambda _: next(steps, None)
