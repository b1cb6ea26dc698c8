"""Calibration in the forest: imagery (MI), then imagery while the view moves (AOMI)."""

import math
import random
from collections import Counter
from collections.abc import Generator
from contextlib import suppress
from typing import Any

from mubridge.driving.announcements import GO, PLAIN
from mubridge.driving.moves import FORWARD, LEFT, RIGHT
from mubridge.emulator.chair import Pose
from mubridge.errors import MubridgeError
from mubridge.recorder.brainvision import BAD, CUE, Marker
from mubridge_host.observation import AOMI, MI
from mubridge_host.station import paradigm
from mubridge_host.station.endings import ALL_DONE
from mubridge_host.station.live import prompts
from mubridge_host.station.live.chair.scheme_training import SchemesQuestion
from mubridge_host.station.live.prompts import Prompt
from mubridge_host.station.live.stage import Break, Stage, Steps
from mubridge_host.station.live.trainer import Trainer
from mubridge_host.station.messages import Job
from mubridge_host.station.paradigm import CUES, STAND
from mubridge_host.station.protocol import shuffled
from mubridge_host.station.store.records import Trial
from mubridge_host.station.worlds import GRID_METRES, world

_MOTIONS = {FORWARD: (GRID_METRES, 0.0), LEFT: (0.0, -math.pi / 2), RIGHT: (0.0, math.pi / 2)}
_HOW = {
    FORWARD: "Feel your feet walk.",
    LEFT: "Feel your left hand push.",
    RIGHT: "Feel your right hand push.",
    STAND: "Stay still and loose.",
}
_PAUSE = Prompt(PLAIN, "Relax", symbol="cross")
_STANDING = Prompt(PLAIN, "Standing", symbol="cross")


class Navigation:
    def __init__(self, stage: Stage, job: Job, trainer: Trainer, chance: random.Random) -> None:
        self._stage, self._job, self._trainer, self._chance = stage, job, trainer, chance
        self._cues = shuffled(list(CUES), paradigm.LENGTHS[job.choice], chance)
        self._done, self._break_at = 0, paradigm.TRIALS_A_RUN
        self._pose = Pose(*world("grid").start)
        self._motion: tuple[str, float] | None = None

    def ending(self) -> str:
        return ALL_DONE if self._done == len(self._cues) else ""

    def trial(self) -> Steps:
        stage = self._stage
        yield from self._pause()
        began_s, done = stage.clock.now_s, self._done
        try:
            yield from self._phases(self._cues[done])
        finally:
            if self._done == done:
                with suppress(MubridgeError):  # a failed recorder may be why
                    broken = Marker(BAD, "broken off", began_s, stage.clock.now_s - began_s)
                    stage.journal.recorder.mark(broken)

    def _phases(self, label: str) -> Steps:
        stage = self._stage
        standing = yield from self._phase(_STANDING, "standing", paradigm.STANDING_SECONDS)
        told = Prompt(PLAIN, label.capitalize(), label, detail="Begin at the beep.", symbol=label)
        cue = yield from self._phase(told, f"cue-{label}", paradigm.CUE_SECONDS)
        # To stand is as striking as to move, so that the beep itself tells a decoder nothing.
        go = told._replace(look=GO, speech="", detail=_HOW[label], effort=label != STAND)
        imagery = yield from self._phase(go._replace(beep=True), MI + label, paradigm.MI_SECONDS)
        markers = [standing, cue, imagery]
        if label == STAND:
            yield from stage.wait(paradigm.AOMI_SECONDS)
            markers[-1] = imagery._replace(duration_s=paradigm.MI_SECONDS + paradigm.AOMI_SECONDS)
        else:
            self._motion = label, stage.clock.now_s
            try:
                markers.append((yield from self._phase(go, AOMI + label, paradigm.AOMI_SECONDS)))
            finally:
                self._pose, self._motion = self._pose.moved(*_MOTIONS[label]), None
        # Only now, so that an interrupted trial is left out, and is asked for again.
        for marker in markers:
            stage.journal.recorder.mark(marker)
        stage.journal.save(Trial(stage.journal.next_trial, label, imagery.onset_s))
        self._done += 1

    def _pause(self) -> Steps:
        stage = self._stage
        stage.show(_PAUSE)
        yield from stage.wait(self._chance.uniform(*paradigm.PAUSE_SECONDS))
        if self._done >= self._break_at:
            self._break_at += paradigm.TRIALS_A_RUN
            raise Break("Half of the trials are done. Take as long a break as you like.")
        yield from stage.idle_until_clean()

    def _phase(self, prompt: Prompt, label: str, seconds: float) -> Generator[None, None, Marker]:
        onset = yield from self._stage.cue(prompt, label)
        yield from self._stage.wait(onset.time_s + seconds - self._stage.clock.now_s)
        return Marker(CUE, label, onset.time_s, seconds)

    @property
    def _has_enough(self) -> bool:
        counts = Counter(self._cues[: self._done])
        return min(counts[label] for label in CUES) >= paradigm.FEWEST_TRIALS

    def conclude(self, ending: str) -> None:
        stage, journal = self._stage, self._stage.journal
        if not self._has_enough:
            return
        stage.show(prompts.TRAINING)
        self._trainer.ask(SchemesQuestion(journal.place.header, self._job.person, journal.saved))
        while not (answer := self._trainer.answer()):
            if not stage.linger(self):
                return
        journal.end_rides(*answer.rides)
        answer.record(journal)

    def open_hands(self) -> Steps:
        yield from ()

    def report(self) -> dict[str, Any]:
        pose, motion = self._pose, None
        if self._motion:
            motion, began_s = self._motion
            share = min((self._stage.clock.now_s - began_s) / paradigm.AOMI_SECONDS, 1.0)
            eased = share * share * (3 - 2 * share)
            pose = pose.moved(*(eased * whole for whole in _MOTIONS[motion]))
        return {
            "hint": self._stage.finishing_hint(self._has_enough),
            "scene": {"world": "grid", "pose": pose, "checkpoint": None},
            "motion": motion,
            "done": self._stage.journal.saved.trials,
            "goal": len(self._cues),
            "unit": "trials",
        }
