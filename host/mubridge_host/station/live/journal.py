"""All that a session keeps. A trial reaches the records only after its EEG has reached the disk."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.link import Frame, is_virtual
from mubridge.pipeline import Decision
from mubridge.recorder import Recorder
from mubridge.sources import Chunk, StreamInfo
from mubridge_host.station.messages import Job
from mubridge_host.station.store.records import Ride, Trial
from mubridge_host.station.store.reserve import Reserve

_CHECKPOINT_SECONDS = 5  # the most that a power cut takes off the day's minutes


class Journal:
    """A context manager, which begins the session. It must be ended after that has closed."""

    def __init__(
        self, job: Job, side: str, info: StreamInfo, bundle: Bundle | None, reserve: Reserve
    ) -> None:
        self._job, self._side, self._info, self._bundle = job, side, info, bundle
        self._records, self.reserve = job.person.records, reserve
        self._trials: dict[int, Trial] = {}
        self._outlet = None
        self.seconds = self._saved_seconds = 0.0
        self.repetitions = 0

    def __enter__(self) -> "Journal":
        job = self._job
        with ExitStack() as stack:
            if job.settings.lsl_outlet:
                from mubridge.outlet import Outlet

                classes = self._bundle.classes if self._bundle else ()
                self._outlet = stack.enter_context(Outlet(job.settings.lsl_outlet, classes))
            simulated = job.has_made_up_eeg or (job.moves and is_virtual(job.settings.link))
            number = self._records.begin(job.day, job.kind, job.choice, self._side, simulated)
            #: The session as the disk has it. The screen counts these, so it never overstates.
            self.saved = self._records.session(number)
            self.place = job.person.place(self.saved)
            recorder = Recorder(self.place, self._info, self._bundle, self.reserve.persist)
            self.recorder = stack.enter_context(recorder)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        try:
            self._stack.__exit__(*failure)
        except MubridgeError:
            with suppress(MubridgeError):  # the trials are small, and may yet fit
                self._write(self.seconds, *self._trials.values())
            raise
        self.reserve.persist(partial(self._write, self.seconds))

    def hop(
        self, chunk: Chunk, decisions: Sequence[Decision], frames: Sequence[Frame], at: float
    ) -> None:
        self.recorder.hop(chunk, decisions, frames)
        if self._outlet:
            for decision in decisions:
                self._outlet.decision(decision, at)
        if self.seconds >= self._saved_seconds + _CHECKPOINT_SECONDS:
            self.save()

    def announce(self, label: str, at: float) -> None:
        if self._outlet:
            self._outlet.marker(label, at)

    @property
    def next_trial(self) -> int:
        return len(self._trials) + 1

    def save(self, *trials: Trial) -> None:
        self._trials.update((trial.number, trial) for trial in trials)
        self.repetitions = sum(bool(trial.moved_by) for trial in self._trials.values())
        self._saved_seconds = self.seconds
        self.recorder.afterwards(partial(self._write, self.seconds, *trials))

    def _write(self, seconds: float, *trials: Trial) -> None:
        self.saved = self._records.save(self.saved.number, seconds, *trials)

    def save_ride(self, ride: Ride) -> None:
        self.recorder.afterwards(partial(self._records.save_rides, ride))

    def end_rides(self, *rides: Ride) -> None:
        self.reserve.persist(partial(self._records.save_rides, *rides))

    def end(self, **values: object) -> None:
        self.reserve.persist(partial(self._records.update, self.saved.number, **values))
