"""The model and the activity of a calibration or a therapy session."""

import random
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mubridge import electrodes
from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.link import Link
from mubridge.sample_clock import SampleClock
from mubridge.sources import Source
from mubridge_host.station.live.calibration import Calibration
from mubridge_host.station.live.exoskeleton import Exoskeleton
from mubridge_host.station.live.intent import Intent
from mubridge_host.station.live.journal import Journal
from mubridge_host.station.live.passive_runs import PassiveRuns
from mubridge_host.station.live.rhythms import PRETRAINED, Rhythms
from mubridge_host.station.live.screen import Screen
from mubridge_host.station.live.stage import Activity, Stage
from mubridge_host.station.live.therapy import Therapy
from mubridge_host.station.live.trainer import Trainer
from mubridge_host.station.messages import Job
from mubridge_host.station.prescription import GUIDED, MODES
from mubridge_host.station.store.records import THERAPY
from mubridge_host.station.store.reserve import Reserve
from mubridge_host.station.today import Today


class Model(NamedTuple):
    path: Path | str
    bundle: Bundle
    may_trigger: bool = False


class HandPlan:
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
        self.stage = Stage(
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
        fits = electrodes.has_all(bundle.channels, self._source.info.channels)
        return Model(path, bundle) if fits else None

    def begin(self, chance: random.Random) -> Activity:
        self._activity = self._choose_activity(chance)
        return self._activity

    def _choose_activity(self, chance: random.Random) -> Therapy | PassiveRuns | Calibration:
        job, stage = self._job, self.stage
        if not job.protocol:
            may_trigger = bool(self._model and self._model.may_trigger)
            return Therapy(stage, job.choice, self._today, may_trigger, chance)
        if not self._trainer:
            return PassiveRuns(stage, job.protocol, self._today, chance)
        known = self._model and self._model.path
        own = known if isinstance(known, Path) else None
        keep = job.person.model(self._journal.saved.number)
        return Calibration(stage, job.protocol, self._side, self._trainer, known, own, keep, chance)

    def conclude(self, ending: str) -> None:
        if isinstance(self._activity, Calibration) and (answer := self._activity.conclude()):
            answer.record(self._journal)
