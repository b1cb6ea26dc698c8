"""A stroke as part of a trial: timed, marked, and counted from its start."""

from collections.abc import Generator

from mubridge.advice import advise
from mubridge.recorder.brainvision import RESPONSE, Marker
from mubridge_firmware import notices
from mubridge_host.station.live import prompts
from mubridge_host.station.live.exoskeleton import Exoskeleton
from mubridge_host.station.live.stage import Moment, Paused, Stage, Steps
from mubridge_host.station.store.records import BY_BRAIN, PASSIVELY, Trial

COOLING_SECONDS = 10
UNSAVED = 0  #: as a trial's number, for a stroke that is no repetition
_MOST_FAILURES = 3
_COOLING = prompts.Prompt("rest", "Rest while the motor cools", "Rest")


class Strokes:
    def __init__(self, stage: Stage, exoskeleton: Exoskeleton) -> None:
        self._stage, self.exoskeleton = stage, exoskeleton
        self._failures = 0
        #: Added to each rest, once the motor has reached its duty.
        self.cooling_s = 0.0

    def make(self, side: str, trial: Trial) -> Generator[None, None, Trial]:
        """Move the hand as the trial says. Returns the trial as it went, and as it was saved."""
        stage, hand = self._stage, self.exoskeleton
        assert trial.direction and trial.moved_by
        label = f"{trial.moved_by} {trial.direction} {side}"
        stroke = hand.start(side, trial.direction, trial.moved_by == BY_BRAIN)
        if trial.number != UNSAVED:
            stage.journal.save(trial._replace(finished=False))
        onset: Moment | None = None
        try:
            while hand.stroke:
                yield from stage.hop()
                if not onset and stroke.moved and stroke.sent_at and stroke.answered_at:
                    half_s = (stroke.answered_at - stroke.sent_at) / 2
                    onset = stage.moment(label, stroke.sent_at + half_s, half_s)
                    stage.journal.recorder.mark(Marker(RESPONSE, label, onset.time_s))
        finally:
            hand.halt()
            trial = trial._replace(moved_s=onset and onset.time_s, finished=stroke.finished)
            if onset and trial.moved_by == PASSIVELY:  # the movement is the stimulus
                trial = trial._replace(onset_s=onset.time_s, doubt_ms=onset.doubt_ms)
            if not stroke.moved:
                trial = trial._replace(moved_by=None, finished=None)
            if trial.number != UNSAVED:
                stage.journal.save(trial)
        if stroke.moved:
            self._failures = 0
            stage.journal.recorder.mark(Marker(RESPONSE, "still", stage.clock.now_s))
        elif stroke.sent_at is not None:  # else late EEG held it back
            yield from self._cope()
        return trial

    def _cope(self) -> Steps:
        stage, status = self._stage, self.exoskeleton.status
        if status.notice == notices.RESTING:
            self.cooling_s = min(self.cooling_s + 1, COOLING_SECONDS)
            stage.show(_COOLING)
            cool_s = stage.clock.now_s + COOLING_SECONDS
            yield from stage.idle_until(lambda: stage.clock.now_s >= cool_s)
            return
        self._failures += 1
        if self._failures >= _MOST_FAILURES:
            self._failures = 0
            raise Paused(f"The exoskeleton is not moving when it is told to. {advise(status)}")

    def open_hands(self) -> Steps:
        """So that nobody is left clamped."""
        stage, hand = self._stage, self.exoskeleton
        for side in filter(hand.needs_opening, hand.axes):
            trial = opening = Trial(UNSAVED, "opening", 0.0, moved_by=PASSIVELY, direction="open")
            cut_short = 0
            while not trial.finished:
                if (cut_short := cut_short + (trial.finished is False)) >= _MOST_FAILURES:
                    raise Paused("The hand has not opened fully. Hold the release button.")
                stage.show(prompts.Prompt("warning", "The kit will open the hand", side=side))
                yield from stage.wait(1)
                yield from stage.idle_until(lambda: hand.is_ready)
                stage.show(prompts.moving("open", side, PASSIVELY))
                trial = yield from self.make(side, opening)
