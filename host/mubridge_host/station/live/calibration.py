"""Cued trials that teach the kit, until it has enough."""

import random
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from mubridge.bundle import REST
from mubridge.recorder.brainvision import CUE, Marker
from mubridge_host.station.endings import ALL_DONE, CHECK_PASSED, ENOUGH
from mubridge_host.station.live import prompts
from mubridge_host.station.live.stage import Break, Stage, Steps
from mubridge_host.station.live.trainer import Answer, Question, Trainer
from mubridge_host.station.protocol import FEWEST_TRIALS, RELAX, Protocol, shuffled
from mubridge_host.station.store.records import Trial

CHECK_AT = FEWEST_TRIALS  #: trials of each cue, as are the next two
FIRST_LOOK, LOOK_EVERY = 12, 6


class Runs:
    """A protocol's cues in order, and the lead-in that each gets."""

    def __init__(
        self, stage: Stage, protocol: Protocol, labels: list[str], chance: random.Random
    ) -> None:
        self._stage, self._protocol, self._chance = stage, protocol, chance
        runs = [shuffled(labels, protocol.trials, chance) for _ in range(protocol.runs)]
        self.cues = [label for run in runs for label in run]
        self.done = 0
        self._run_length = self._break_at = len(runs[0])

    def rest(self, longer_s: float = 0.0) -> Steps:
        stage, protocol = self._stage, self._protocol
        start_s = stage.clock.now_s
        stage.show(prompts.REST)
        rest_s = protocol.rest_s + longer_s + self._chance.uniform(0, protocol.jitter_s)
        yield from stage.wait(rest_s)
        if self.done < len(self.cues):
            yield from stage.idle_until_clean()
        stage.journal.recorder.mark(Marker(CUE, REST, start_s, stage.clock.now_s - start_s))
        if self._break_at <= self.done < len(self.cues):
            self._break_at += self._run_length
            raise Break(
                f"Run {self.done // self._run_length} of {protocol.runs} is done. Take as long a "
                "break as you like."
            )

    def warn(self, label: str) -> Steps:
        if self._protocol.warning_s:
            self._stage.show(prompts.warning("" if label == RELAX else label))
            yield from self._stage.wait(self._protocol.warning_s)


class Calibration:
    """`known` is a model that may pass a short check; `own` is the person's last, to build on."""

    def __init__(
        self,
        stage: Stage,
        protocol: Protocol,
        side: str,
        trainer: Trainer,
        known: Path | str | None,
        own: Path | None,
        keep: Path,
        chance: random.Random,
    ) -> None:
        self._stage, self._protocol, self._side, self._trainer = stage, protocol, side, trainer
        self._own, self._keep = own, keep
        self._labels = protocol.labels(side)
        self._runs = Runs(stage, protocol, self._labels, chance)
        # Where there is a cue to relax, only that stands for rest: see `prompts.RELAX`.
        self._events = {label: REST if label == RELAX else label for label in self._labels}
        self._events |= {} if RELAX in self._labels else {REST: REST}
        self._unchecked = known if protocol.stop_early else None
        self._look_at = FIRST_LOOK if protocol.stop_early else len(self._runs.cues)
        self._asked: Question | None = None
        self._delivered: Question | None = None
        self._passed: Answer | None = None
        self._ending = ""

    def ending(self) -> str:
        return self._ending

    @property
    def _each(self) -> int:
        counts = Counter(self._runs.cues[: self._runs.done])
        return min(counts[label] for label in self._labels)

    def trial(self) -> Steps:
        stage, runs, protocol = self._stage, self._runs, self._protocol
        yield from runs.rest()
        yield from self._consult()
        if runs.done == len(runs.cues):
            self._ending = self._ending or ALL_DONE
        if self._ending:
            return
        label, rested_s = runs.cues[runs.done], stage.clock.now_s
        yield from runs.warn(label)
        both = "unaffected" in protocol.cues
        prompt = prompts.RELAX if label == RELAX else prompts.task(protocol.task, label, both)
        onset = yield from stage.cue(prompt, label)
        end_s = onset.time_s + protocol.trial_s
        yield from stage.wait(end_s - stage.clock.now_s)
        # Only now, so that an interrupted trial is left out, and is asked for again.
        stage.journal.recorder.mark(Marker(CUE, label, onset.time_s, protocol.trial_s))
        trial = Trial(stage.journal.next_trial, label, *onset)
        if label == self._side and stage.rhythms:
            trial = trial._replace(**stage.rhythms.change_db(label, rested_s, onset.time_s, end_s))
        stage.journal.save(trial)
        runs.done += 1

    def _consult(self) -> Steps:
        """The check is waited for. Training goes on behind the next trials."""
        if self._unchecked and self._each >= CHECK_AT:
            self._ask(self._unchecked, check=True, keep=self._keep)
            self._unchecked = None
        if self._asked and self._asked.check:
            self._stage.show(prompts.CHECKING)
            yield from self._stage.idle_until(self._hear)
        elif self._asked:
            self._hear()
        elif self._each >= self._look_at and self._runs.done < len(self._runs.cues):
            self._look_at = self._each + LOOK_EVERY
            self._ask(self._own)

    def _ask(self, start: Path | str | None, check: bool = False, keep: Path | None = None) -> None:
        journal = self._stage.journal
        self._asked = Question(journal.place.header, self._events, start, check, keep)
        journal.recorder.afterwards(partial(self._deliver, self._asked))

    def _deliver(self, question: Question) -> None:
        self._trainer.ask(question)
        self._delivered = question

    def _hear(self) -> Answer | None:
        assert self._asked
        if answer := self._trainer.answer():
            if answer.is_enough:
                self._passed = answer if self._asked.check else None
                self._ending = CHECK_PASSED if self._asked.check else ENOUGH
            self._asked = None
        return answer

    def conclude(self) -> Answer | None:
        """Once the recording is closed, since a model names its file by checksum."""
        if not self._ending and self._each < FIRST_LOOK:
            return None
        stage, final = self._stage, None
        stage.show(prompts.TRAINING)
        while not self._passed:
            # A recorder that has failed delivers nothing.
            if not self._asked or self._asked is not self._delivered:
                header = stage.journal.place.header
                self._asked = final = Question(header, self._events, self._own, keep=self._keep)
                self._deliver(final)
            if (answer := self._hear()) and final:
                return answer
            if not stage.linger(self):
                return None
        return self._passed

    def open_hands(self) -> Steps:
        yield from ()

    def report(self) -> dict[str, Any]:
        return {
            "hint": self._stage.finishing_hint(self._each >= FIRST_LOOK),
            "done": self._stage.journal.saved.trials,
            "goal": len(self._runs.cues),
            "unit": "trials, or fewer" if self._protocol.stop_early else "trials",
            "side": self._side,
        }
