"""Rest, a cue, an attempt, a stroke; and now and then a catch trial in place of the cue."""

import math
import random
from collections.abc import Generator
from typing import Any

from mubridge.recorder.brainvision import CUE as STIMULUS
from mubridge.recorder.brainvision import Marker
from mubridge.timing import REACTION_SECONDS
from mubridge_host.station.live import prompts
from mubridge_host.station.live.difficulty import Difficulty
from mubridge_host.station.live.intent import Watch
from mubridge_host.station.live.stage import Moment, Stage, Steps
from mubridge_host.station.live.strokes import Strokes
from mubridge_host.station.prescription import ASSIST, BRAIN, GUIDED, MODES, PASSIVE, SELF_PACED
from mubridge_host.station.store.records import (
    ASSISTED,
    BY_BRAIN,
    CATCH,
    CUE,
    PASSIVELY,
    UNCUED,
    Trial,
)
from mubridge_host.station.today import Today

CUES_TO_A_CATCH = 4
_JITTER_SECONDS = 1.5  # or the cue could be foreseen
_STROKE_SECONDS = 4
_PATIENCE_SECONDS = 5  # for rest to show, and in the assisted modes for a clean signal
_HARD_DAY_MISSES, _LONG_TRY_SECONDS = 6, 15


class Therapy:
    def __init__(
        self, stage: Stage, mode: str, today: Today, may_trigger: bool, chance: random.Random
    ) -> None:
        assert stage.exoskeleton
        self._stage, self._mode, self._chance = stage, mode, chance
        self._plan, self._side = today.prescription, today.prescription.side
        self._hand, self._strokes = stage.exoskeleton, Strokes(stage, stage.exoskeleton)
        self._today = today
        self._intent = stage.intent
        self._difficulty = Difficulty(stage.intent.trained_threshold if stage.intent else 0.5)
        self._triggers = may_trigger and mode in (BRAIN, ASSIST, SELF_PACED)
        self._coming: list[str] = []
        self._rest, self._caught = prompts.REST, False
        self._asking = False
        self.open_hands = self._strokes.open_hands

    def ending(self) -> str:
        journal = self._stage.journal
        needed_s = self._plan.attempt_s + _STROKE_SECONDS
        return self._today.limit_reached(journal.repetitions, journal.seconds + needed_s)

    def trial(self) -> Steps:
        yield from self._take_rest()
        if self.ending():
            return
        if self._mode == PASSIVE:
            yield from self._move_passively()
            return
        if not self._coming:
            block = [CUE] * CUES_TO_A_CATCH + [CATCH] * bool(self._intent)
            self._coming = self._chance.sample(block, len(block))
        self._caught = self._coming.pop() == CATCH
        self._asking = not self._caught
        try:
            yield from self._catch() if self._caught else self._attempt()
        finally:
            self._asking = False
            if self._intent:
                self._intent.watch = None

    def _take_rest(self) -> Steps:
        """Ends in the same state whether a cue or a catch trial is to follow."""
        stage, intent = self._stage, self._intent
        stage.show(self._rest)
        rest_s = 0.5 if self._caught else self._plan.rest_s + self._strokes.cooling_s
        self._caught = False
        yield from stage.wait(rest_s + self._chance.uniform(0, _JITTER_SECONDS), self.ending)
        if intent and not self.ending():
            yield from stage.idle_until(lambda: intent.settled)
            yield from stage.wait(
                _PATIENCE_SECONDS,
                lambda: self.ending() or (intent.relaxed and intent.strength is not None),
            )
            if MODES[self._mode].needs_control:
                yield from stage.idle_until(lambda: intent.strength is not None or self.ending())
        yield from stage.idle_until(lambda: self._hand.is_ready)

    def _move_passively(self) -> Steps:
        stage, verb = self._stage, self._hand.next_verb(self._side)
        stage.show(prompts.warning(self._side))
        yield from stage.wait(1)
        stage.show(prompts.moving(verb, self._side, PASSIVELY))
        trial = Trial(stage.journal.next_trial, CUE, stage.clock.now_s)
        yield from self._strokes.make(
            self._side, trial._replace(moved_by=PASSIVELY, direction=verb)
        )

    def _catch(self) -> Steps:
        """The screen goes on saying rest, and nothing moves whatever is detected."""
        stage = self._stage
        if self._mode == SELF_PACED:  # here the person must be told not to try
            self._rest = prompts.REST
            onset = yield from stage.cue(prompts.RELAX, CATCH)
        else:
            onset = stage.now(CATCH)
        trial, watch = self._begin(CATCH, CATCH, onset, self._plan.attempt_s)
        yield from stage.wait(watch.end_s - stage.clock.now_s)
        stage.journal.save(self._with_rhythms(_scored(trial, watch)))
        if self._triggers and watch.detected is not None:
            self._difficulty.catch(watch.detected)

    def _attempt(self) -> Steps:
        stage, side, cued = self._stage, self._side, self._mode != SELF_PACED
        verb, self._rest = self._hand.next_verb(side), prompts.REST
        onset = yield from stage.cue(prompts.attempt(verb, side, cued), side)
        seconds = self._plan.attempt_s if cued else math.inf
        trial, watch = self._begin(CUE if cued else UNCUED, side, onset, seconds)
        trial = trial._replace(direction=verb)
        if self._mode == GUIDED:
            trial = yield from self._strokes.make(side, trial._replace(moved_by=ASSISTED))
            yield from stage.wait(watch.end_s - stage.clock.now_s)
            stage.journal.save(_scored(trial, watch))
            return
        triggered = yield from self._await_trigger(watch, cued)
        trial = _scored(trial, watch)
        if cued:
            trial = self._with_rhythms(trial)
            if self._triggers and watch.detected is not None:
                self._difficulty.cue(watch.detected)
        if triggered or self._mode == ASSIST:
            moved_by = BY_BRAIN if triggered else ASSISTED
            stage.show(prompts.moving(verb, side, moved_by))
            yield from self._strokes.make(side, trial._replace(moved_by=moved_by))
        elif cued:
            self._rest = prompts.MISSED
            stage.journal.save(trial)

    def _with_rhythms(self, trial: Trial) -> Trial:
        """Stopping at a trigger favours a fall, so a catch trial stops there too."""
        rhythms, at_s = self._stage.rhythms, trial.onset_s
        assert rhythms
        length_s = trial.delay_s if self._triggers and trial.delay_s else self._plan.attempt_s
        return trial._replace(**rhythms.change_db(self._side, at_s, at_s, at_s + length_s))

    def _await_trigger(self, watch: Watch, cued: bool) -> Generator[None, None, bool]:
        """True only on the very hop of the detection, and only if its EEG is fresh and clean."""
        stage, intent = self._stage, self._intent
        if intent and self._triggers:
            yield from stage.wait(
                watch.end_s - stage.clock.now_s,
                lambda: watch.detected_s is not None or (not cued and self.ending()),
            )
            if watch.detected_s is not None and intent.strength is not None:
                return True
        if cued:
            yield from stage.wait(watch.end_s - stage.clock.now_s)
        return False

    def _begin(self, kind: str, label: str, onset: Moment, seconds: float) -> tuple[Trial, Watch]:
        journal, threshold = self._stage.journal, self._difficulty.threshold
        watch = Watch(onset.time_s + REACTION_SECONDS, onset.time_s + seconds, threshold)
        if self._intent:
            self._intent.watch = watch
        journal.recorder.mark(Marker(STIMULUS, label, onset.time_s))
        return Trial(journal.next_trial, kind, *onset, self._intent and threshold), watch

    def _hint(self) -> str:
        watch = self._intent.watch if self._intent and self._asking else None
        if self._mode == SELF_PACED and watch and watch.readable_s > _LONG_TRY_SECONDS:
            return "Relax for five seconds, then try again."
        struggling = self._mode == BRAIN and self._difficulty.run <= -_HARD_DAY_MISSES
        return "A hard day? Pause, and finish. Then try an assisted mode." * struggling

    def report(self) -> dict[str, Any]:
        journal, saved = self._stage.journal, self._stage.journal.saved
        counts = [f"{saved.brain} by your effort"] * self._triggers
        counts += [f"{saved.assisted} assisted"] * (self._mode in (ASSIST, GUIDED))
        counts.append(f"{math.ceil((self._today.seconds_left - journal.seconds) / 60)} min left")
        return {
            "done": self._plan.repetitions - self._today.repetitions_left + saved.repetitions,
            "goal": self._plan.repetitions,
            "unit": "repetitions today",
            "counts": counts,
            "hint": self._hint(),
            "feedback": self._intent.feedback() if self._intent and self._asking else None,
            "side": self._side,
            "closed": self._hand.percent_closed(self._side),
        }


def _scored(trial: Trial, watch: Watch) -> Trial:
    delay_s = None if watch.detected_s is None else watch.detected_s - trial.onset_s
    return trial._replace(detected=watch.detected, delay_s=delay_s)
