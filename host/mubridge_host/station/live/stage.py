"""The loop of every session.

An activity is written as generators that yield once a hop. Every wait goes through `Stage.hop`,
which raises into the activity when anything calls for a stop.
"""

import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from typing import Any, NamedTuple, Protocol

from mubridge.advice import advise
from mubridge.recorder.brainvision import BAD, Marker
from mubridge.sample_clock import SampleClock
from mubridge.sources import Chunk
from mubridge_host.station.endings import DISK_FULL, FINISHED_EARLY, IDLE, STATION_STOPPED
from mubridge_host.station.live import prompts
from mubridge_host.station.live.chair.wheels import Wheels
from mubridge_host.station.live.exoskeleton import Exoskeleton
from mubridge_host.station.live.intent import Intent
from mubridge_host.station.live.journal import Journal
from mubridge_host.station.live.prompts import Prompt
from mubridge_host.station.live.rhythms import Rhythms
from mubridge_host.station.live.screen import LEASE_SECONDS, Screen
from mubridge_host.station.messages import FINISH, OPEN_HAND, PAUSE, RESUME, SCREEN_LOST, Order

LONGEST_IDLE_SECONDS = 30 * 60
_CLEAN_SECONDS = 1.0
_ORDER_SECONDS = 2  # an order that took longer to come may no longer be wanted

Steps = Generator[None, None, None]


class Paused(Exception):
    """Nothing goes on until the person says so. The message is why."""


class Break(Paused):
    """A pause that was planned."""


class Ended(Exception):
    """The message is why."""


class Moment(NamedTuple):
    time_s: float  #: in the recording
    doubt_ms: float


class Activity(Protocol):
    def ending(self) -> str:
        """Why it is over; empty until it is."""
        ...

    def trial(self) -> Steps: ...

    def open_hands(self) -> Steps: ...

    def report(self) -> dict[str, Any]:
        """Its part of the view."""
        ...


class Stage:
    def __init__(
        self,
        screen: Screen,
        clock: SampleClock,
        journal: Journal,
        rhythms: Rhythms | None,
        intent: Intent | None = None,
        exoskeleton: Exoskeleton | None = None,
        wheels: Wheels | None = None,
    ) -> None:
        self.screen, self.clock, self.journal = screen, clock, journal
        self.rhythms, self.intent, self.exoskeleton = rhythms, intent, exoskeleton
        self.wheels = wheels
        self._prompt, self._prompts = prompts.GETTING_READY, 0
        self._orders: list[Order] = []
        self._shown: tuple[int, str | None] | None = None
        self._reason = ""
        self._was_attended = self._was_armed = False
        self._hop_s = self._idle_s = self._moved_s = 0.0

    def play(self, activity: Activity, chunks: Iterable[Chunk]) -> str:
        """Returns why it ended."""
        hand = self.exoskeleton
        with closing(self._conduct(activity)) as steps:
            next(steps)  # to its first wait, which must see a stop that came while connecting
            for chunk in chunks:
                at, before_s = time.monotonic(), self.clock.now_s
                self.clock.arrive(chunk, at)
                self._hop_s = self.clock.now_s - before_s
                if hand:
                    hand.listen()
                    self._moved_s = self.clock.now_s if hand.may_be_moving else self._moved_s
                decisions = self.intent.push(chunk, self._moved_s) if self.intent else []
                self._orders = self.screen.listen()
                ending = next(steps)
                if hand and chunk.stale:
                    hand.halt()
                frames = [hand.send()] if hand else []
                if self.wheels:
                    decisions, frames = self.wheels.advance(chunk)
                self.journal.hop(chunk, decisions, frames, at)
                if self.rhythms:
                    self.rhythms.push(chunk)
                if ending:
                    return ending
                self.publish(activity)
        raise AssertionError("a live source fails rather than ends")

    def _conduct(self, activity: Activity) -> Generator[str | None, None, None]:
        while True:
            try:
                if self._reason:
                    yield from self._stay_paused(activity)
                yield from self._get_ready()
                while not activity.ending():
                    yield from activity.trial()
                yield from activity.open_hands()
                yield activity.ending()
            except Paused as pause:
                self._reason = str(pause)
                self.show(prompts.BREAK if isinstance(pause, Break) else prompts.PAUSED)
            except Ended as end:
                self._reason = ""
                yield str(end)

    def _get_ready(self) -> Steps:
        self.show(prompts.GETTING_READY)
        hand = self.exoskeleton
        yield from self.idle_until(lambda: self._was_attended and (not hand or hand.is_ready))

    def _stay_paused(self, activity: Activity) -> Steps:
        paused_at, paused_s = time.monotonic(), self.clock.now_s
        self.journal.announce("paused", paused_at)
        # An order counts only from a screen that had shown this pause, and shows it still.
        wanted: set[str] = set()
        try:
            while not wanted & {RESUME, OPEN_HAND}:
                yield from self._next_hop(counts=False)
                if self.was_ordered(PAUSE):
                    paused_at = time.monotonic()
                elif self.screen.silent_s <= LEASE_SECONDS:
                    since = max(paused_at, time.monotonic() - _ORDER_SECONDS)
                    wanted = {order.name for order in self._orders if order.stamp >= since}
        finally:
            self.journal.recorder.mark(Marker(BAD, "paused", paused_s, self.clock.now_s - paused_s))
        self._reason, self._was_armed = "", False
        if OPEN_HAND in wanted:
            yield from self._get_ready()
            yield from activity.open_hands()
            raise Paused("Nothing moves until you carry on.")

    def _next_hop(self, counts: bool) -> Steps:
        yield
        if counts:
            self.journal.seconds += self._hop_s
        self._idle_s = 0.0 if counts else self._idle_s + self._hop_s
        if self.screen.station_has_gone:
            raise Ended(STATION_STOPPED)
        if self.was_ordered(FINISH):
            raise Ended(FINISHED_EARLY)
        if self.journal.reserve.spent and not (self.exoskeleton and self.exoskeleton.stroke):
            raise Ended(DISK_FULL)
        if self._idle_s > LONGEST_IDLE_SECONDS:
            raise Ended(IDLE)

    def hop(self, counts: bool = True) -> Steps:
        """`counts` is whether this time is part of the dose."""
        yield from self._next_hop(counts)
        for order in self._orders:
            if order.name == PAUSE:
                raise Paused(order.reason)
        if self.screen.silent_s <= LEASE_SECONDS:
            self._was_attended = True
        elif self._was_attended:
            raise Paused(SCREEN_LOST)
        if self.exoskeleton and self.exoskeleton.status.armed:
            self._was_armed = True
        elif self._was_armed:
            raise Paused("The exoskeleton's controller stopped.")

    def wait(self, seconds: float, unless: Callable[[], object] = lambda: False) -> Steps:
        end_s = self.clock.now_s + seconds
        while self.clock.now_s < end_s and not unless():
            yield from self.hop()

    def idle_until(self, condition: Callable[[], object]) -> Steps:
        while not condition():
            yield from self.hop(counts=False)

    def idle_until_clean(self) -> Steps:
        rhythms = self.rhythms
        assert rhythms
        yield from self.idle_until(lambda: rhythms.clean_s >= _CLEAN_SECONDS)

    def finishing_hint(self, has_enough: bool) -> str:
        """Of a calibration, while it is paused."""
        finishing = "learn from the trials so far" if has_enough else "learn nothing"
        return f"If you finish now, the kit will {finishing}." * self.is_paused

    def was_ordered(self, name: str) -> bool:
        """On this hop."""
        return any(order.name == name for order in self._orders)

    def linger(self, activity: Activity) -> bool:
        """Keep the screen up for a moment after the last hop. False if the station has gone."""
        self.screen.listen()  # and obey none: a second tap on Finish must not lose the trials
        self.publish(activity)
        time.sleep(0.02)
        return not self.screen.station_has_gone

    @property
    def is_paused(self) -> bool:
        return bool(self._reason)

    def show(self, prompt: Prompt) -> None:
        if prompt != self._prompt:
            self._prompt, self._prompts = prompt, self._prompts + 1

    def cue(self, prompt: Prompt, label: str) -> Generator[None, None, Moment]:
        """Returns when it appeared, by the screen's own account."""
        self.show(prompt)
        asked_at = time.monotonic()
        while self.screen.beat.prompt != self._prompts:
            yield from self.hop()
        shown_at = min(max(self.screen.beat.shown_at, asked_at), time.monotonic())
        return self.moment(label, shown_at, self.screen.beat.doubt_s)

    def now(self, label: str) -> Moment:
        return self.moment(label, time.monotonic(), 0.0)

    def moment(self, label: str, at: float, doubt_s: float) -> Moment:
        self.journal.announce(label, at)
        return Moment(self.clock.signal_time(at), round(1000 * doubt_s, 2))

    def publish(self, activity: Activity) -> None:
        hand = self.exoskeleton
        shown = self._prompts, hand and hand.moving_side()
        if shown == self._shown and not self.screen.wants_view:
            return
        self._shown = shown
        hand_advice = advise(hand.status) if hand and not hand.is_ready else ""
        view = {
            "prompt": {**self._prompt._asdict(), "number": self._prompts},
            "reason": self._reason,
            "advice": hand_advice or (self.rhythms.advice if self.rhythms else ""),
            "moving": shown[1],
            "can_open": bool(hand and any(map(hand.needs_opening, hand.axes))),
        }
        self.screen.show(view | activity.report())
