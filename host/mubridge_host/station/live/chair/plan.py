"""The model and the activity of a wheelchair session."""

import os
import random

from mubridge import electrodes
from mubridge.bundle import Bundle
from mubridge.driving.menus import Menus, trained_delay_s
from mubridge.emulator.chair import Pose, VirtualChair
from mubridge.errors import MubridgeError
from mubridge.link import Link, parse_link
from mubridge.sample_clock import SampleClock
from mubridge.sources import Source, StreamInfo
from mubridge_host.station.live.chair.checking import Checking
from mubridge_host.station.live.chair.course import Course
from mubridge_host.station.live.chair.driving import Driving
from mubridge_host.station.live.chair.navigation import Navigation
from mubridge_host.station.live.chair.wheels import Wheels
from mubridge_host.station.live.journal import Journal
from mubridge_host.station.live.rhythms import Rhythms
from mubridge_host.station.live.screen import Screen
from mubridge_host.station.live.stage import Activity, Stage
from mubridge_host.station.live.trainer import Trainer
from mubridge_host.station.messages import Job
from mubridge_host.station.riding import Riding
from mubridge_host.station.store.records import CHECK, COURSE, DRIVE, Ride
from mubridge_host.station.store.reserve import Reserve
from mubridge_host.station.worlds import world


def _is_emulated(link: str) -> bool:
    kind, name = parse_link(link)
    return kind == "virtual" or (
        kind == "serial" and os.path.realpath(name).startswith("/dev/pts/")
    )


class ChairPlan:
    def __init__(
        self,
        job: Job,
        source: Source,
        link: Link | None,
        trainer: Trainer | None,
        reserve: Reserve,
        screen: Screen,
    ) -> None:
        self._job, self._trainer, info = job, trainer, source.info
        self._bundle = self._virtual = wheels = None
        if not trainer:
            self._choose_model(info)
            if job.kind == COURSE:
                place = world(job.course)
                self._virtual = VirtualChair(job.chair, Pose(*place.start), place.clearance)
            assert self._bundle
            wheels = Wheels(self._bundle, info, link, self._virtual)
        # It has no side, so that nothing of the hand's takes it for its own.
        journal = Journal(job, "", info, self._bundle, reserve)
        clock, rhythms = SampleClock(info.rate_hz, job.speed), trainer and Rhythms(info, None)
        self.stage = Stage(screen, clock, journal, rhythms, wheels=wheels)

    def _choose_model(self, info: StreamInfo) -> None:
        job, scheme = self._job, self._job.choice
        riding = Riding(job.person, job.day, job.deployed, job.simulated)
        if obstacle := riding.obstacle(job.kind, scheme):
            raise MubridgeError(obstacle)
        if job.kind == DRIVE and job.has_made_up_eeg and not _is_emulated(job.link):
            raise MubridgeError("This EEG is not a person's, so it may not drive a real chair.")
        model, check = riding.models[scheme], riding.last_check(scheme)
        self._bundle, self._digest = Bundle.load(model.path), model.digest
        if not electrodes.has_all(self._bundle.channels, info.channels):
            raise MubridgeError(
                f"This model needs the electrodes {', '.join(self._bundle.channels)}. Calibrate in "
                "the forest first, with the ones that you are wearing."
            )
        delay_s = (check and check.delay_s) or trained_delay_s(self._bundle)
        self._menus = Menus(self._bundle.classes, scheme, delay_s)

    def begin(self, chance: random.Random) -> Activity:
        job, stage = self._job, self.stage
        if self._trainer:
            self._activity = Navigation(stage, job, self._trainer, chance)
            return self._activity
        assert self._bundle
        start = stage, self._bundle.classes, self._menus
        ride = Ride(stage.journal.saved.number, job.choice, self._digest)
        if job.kind == CHECK:
            self._activity = Checking(*start, ride, chance)
        elif self._virtual:
            self._activity = Course(*start, ride, job.course, self._virtual)
        else:
            self._activity = Driving(*start, ride)
        return self._activity

    def conclude(self, ending: str) -> None:
        self._activity.conclude(ending)
