"""One job from start to end: its devices, its model, its activity and its records."""

import gc
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mubridge import electrodes
from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.link import Link, open_link
from mubridge.sample_clock import SampleClock
from mubridge.sources import Chunk, Source, StreamInfo
from mubridge.sources.choice import choose_source
from mubridge.status import SIDES
from mubridge.timing import HOP_SECONDS
from mubridge_host.station.live.calibration import Calibration
from mubridge_host.station.live.exoskeleton import Exoskeleton
from mubridge_host.station.live.intent import Intent
from mubridge_host.station.live.journal import Journal
from mubridge_host.station.live.passive_runs import PassiveRuns
from mubridge_host.station.live.rhythms import PRETRAINED, Rhythms
from mubridge_host.station.live.screen import Screen
from mubridge_host.station.live.signal_check import check_signal
from mubridge_host.station.live.stage import Stage
from mubridge_host.station.live.therapy import Therapy
from mubridge_host.station.live.trainer import Trainer
from mubridge_host.station.messages import SIGNAL_CHECK, Job, Outcome
from mubridge_host.station.prescription import GUIDED, MODES
from mubridge_host.station.store.records import THERAPY
from mubridge_host.station.store.reserve import Reserve
from mubridge_host.station.today import Today
from mubridge_host.station.wording import for_screen


class Metronome:
    """Hops with no EEG in them, for passive therapy."""

    info = StreamInfo((), 250.0)

    def __init__(self, speed: float) -> None:
        self._period_s = HOP_SECONDS / speed

    def chunks(self) -> Iterator[Chunk]:
        chunk, due = Chunk(np.empty((round(HOP_SECONDS * self.info.rate_hz), 0))), time.monotonic()
        while True:
            yield chunk
            due = max(due + self._period_s, time.monotonic())
            time.sleep(max(0.0, due - time.monotonic()))


class Model(NamedTuple):
    path: Path | str
    bundle: Bundle
    may_trigger: bool = False


def do(job: Job, reserve: Reserve, screen: Screen) -> Outcome:
    settings = job.settings
    with ExitStack() as stack:
        trainer = stack.enter_context(Trainer()) if job.trains else None
        # The link closes first, so that the hand has stopped before anything slow.
        devices, motion = stack.enter_context(ExitStack()), stack.enter_context(ExitStack())
        link = motion.enter_context(open_link(settings.link, SIDES)) if job.moves else None
        source: Source = Metronome(job.speed)
        if job.needs_cap:
            board = choose_source(
                settings.board, settings.port or None, settings.wiring, settings.unit or None
            )
            devices.enter_context(board)
            if job.kind == SIGNAL_CHECK:
                check_signal(board, settings.board, screen)
                return Outcome()
            source = board
        sitting = Sitting(job, source, link, trainer, reserve, screen)
        gc.freeze()  # a full collection of start-up objects would delay a hop by milliseconds
        sitting.play()
        motion.close()
        devices.close()
        return sitting.conclude()


class Sitting:
    """All that can refuse to start does so here, before the session is in the records."""

    def __init__(
        self,
        job: Job,
        source: Source,
        link: Link | None,
        trainer: Trainer | None,
        reserve: Reserve,
        screen: Screen,
    ) -> None:
        self._job, self._source, self._trainer, info = job, source, trainer, source.info
        self._activity: Therapy | PassiveRuns | Calibration | None = None
        self._today = Today.of(job.person.records, job.day)
        side = self._side = self._today.prescription.side
        exoskeleton = link and Exoskeleton(link, side)
        self._model = self._choose_model() if job.needs_cap else None
        bundle = self._model.bundle if self._model and job.kind == THERAPY else None
        self._journal = Journal(job, side, info, bundle, reserve)
        self._stage = Stage(
            screen,
            SampleClock(info.rate_hz, job.speed),
            self._journal,
            Rhythms(info, bundle) if job.needs_cap else None,
            bundle and Intent(bundle, info, side, through_motion=job.choice == GUIDED),
            exoskeleton,
        )

    def _choose_model(self) -> Model | None:
        """Only today's may trigger. An older one, or the pretrained one, is checked or scores."""
        job, today = self._job, self._today
        if job.kind == THERAPY and today.calibration and today.has_control:
            if model := self._fitting(job.person.model(today.calibration.number)):
                return model._replace(may_trigger=True)
            if MODES[job.choice].needs_control:
                raise MubridgeError("Today's calibration used other electrodes. Calibrate again.")
        if last := job.person.records.last_with_control(self._side):
            with suppress(MubridgeError):  # a damaged model must not bar making a new one
                if model := self._fitting(job.person.model(last)):
                    return model
        return self._fitting(PRETRAINED)

    def _fitting(self, path: Path | str) -> Model | None:
        bundle = Bundle.load(path)
        shared = electrodes.shared(bundle.channels, self._source.info.channels)
        return Model(path, bundle) if len(shared) == len(bundle.channels) else None

    def play(self, chance: random.Random | None = None) -> None:
        try:
            with self._journal:
                self._activity = self._choose_activity(chance or random.Random())
                self._ending = self._stage.play(self._activity, self._source.chunks())
        except MubridgeError as error:
            if not self._activity:
                raise
            self._ending = for_screen(str(error))

    def _choose_activity(self, chance: random.Random) -> Therapy | PassiveRuns | Calibration:
        job, stage = self._job, self._stage
        if not job.protocol:
            may_trigger = bool(self._model and self._model.may_trigger)
            return Therapy(stage, job.choice, self._today, may_trigger, chance)
        if not self._trainer:
            return PassiveRuns(stage, job.protocol, self._today, chance)
        known = self._model and self._model.path
        own = known if isinstance(known, Path) else None
        keep = job.person.model(self._journal.saved.number)
        return Calibration(stage, job.protocol, self._side, self._trainer, known, own, keep, chance)

    def conclude(self) -> Outcome:
        journal = self._journal
        journal.end(ending=self._ending)
        if isinstance(self._activity, Calibration) and (answer := self._activity.conclude()):
            findings = for_screen(answer.findings)
            journal.end(verdict=answer.verdict, control=answer.control, findings=findings)
        return Outcome(journal.saved.number)
