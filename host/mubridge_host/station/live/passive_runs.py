"""A calibration in which the exoskeleton moves a relaxed hand. It never trains a trigger."""

import random
from typing import Any

from mubridge.recorder.brainvision import CUE, Marker
from mubridge_host.station.endings import ALL_DONE
from mubridge_host.station.live import prompts
from mubridge_host.station.live.calibration import Runs
from mubridge_host.station.live.stage import Stage, Steps
from mubridge_host.station.live.strokes import UNSAVED, Strokes
from mubridge_host.station.protocol import Protocol
from mubridge_host.station.store.records import PASSIVELY, Trial
from mubridge_host.station.today import Today


class PassiveRuns:
    def __init__(
        self, stage: Stage, protocol: Protocol, today: Today, chance: random.Random
    ) -> None:
        assert stage.exoskeleton
        self._stage, self._protocol, self._side = stage, protocol, today.prescription.side
        self._hand, self._strokes = stage.exoskeleton, Strokes(stage, stage.exoskeleton)
        self._today = today
        self._longer_s = max(0.0, today.prescription.rest_s - protocol.rest_s)
        sides = [side for side in protocol.labels(self._side) if side in self._hand.axes]
        self._runs = Runs(stage, protocol, sides, chance)
        self._shown_side = self._side
        self.open_hands = self._strokes.open_hands

    def ending(self) -> str:
        journal = self._stage.journal
        if self._runs.done == len(self._runs.cues):
            return ALL_DONE
        needed_s = journal.seconds + self._protocol.trial_s
        return self._today.limit_reached(journal.repetitions, needed_s)

    def trial(self) -> Steps:
        stage, runs, trial_s = self._stage, self._runs, self._protocol.trial_s
        yield from runs.rest(self._longer_s + self._strokes.cooling_s)
        yield from stage.idle_until(lambda: self._hand.is_ready)
        if self.ending():
            return
        side, rested_s = runs.cues[runs.done], stage.clock.now_s
        self._shown_side = side
        yield from runs.warn(side)
        verb, label = self._hand.next_verb(side), f"{PASSIVELY} {side}"
        stage.show(prompts.moving(verb, side, PASSIVELY))
        number = stage.journal.next_trial if side == self._side else UNSAVED
        trial = Trial(number, label, stage.clock.now_s)
        trial = trial._replace(moved_by=PASSIVELY, direction=verb)
        trial = yield from self._strokes.make(side, trial)
        if not trial.finished:
            return
        yield from stage.wait(trial.onset_s + trial_s - stage.clock.now_s)
        stage.journal.recorder.mark(Marker(CUE, label, trial.onset_s, trial_s))
        if side == self._side and stage.rhythms:
            change = stage.rhythms.change_db(side, rested_s, trial.onset_s, trial.onset_s + trial_s)
            stage.journal.save(trial._replace(**change))
        runs.done += 1

    def report(self) -> dict[str, Any]:
        return {
            "done": self._stage.journal.saved.repetitions,
            "goal": min(self._runs.cues.count(self._side), self._today.repetitions_left),
            "unit": f"movements of the {self._side} hand",
            "side": self._shown_side,
            "closed": self._hand.percent_closed(self._shown_side),
        }
