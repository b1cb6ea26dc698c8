"""Checks and trains models in a process of its own, at a low priority."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from mubridge.bundle import NEEDS_CALIBRATION, USABLE, Bundle
from mubridge.errors import MubridgeError
from mubridge_host.station.live.journal import Journal
from mubridge_host.station.messages import Mailbox, spawn
from mubridge_host.station.store.records import Ride
from mubridge_host.station.wording import for_screen

# A model that is short of usable has only its p-value to show, after several looks at the trials.
WEAK_SIGNIFICANCE = 0.005
# The share of cues that a check must hit. With fewer, training is worth two more minutes.
OWN_HITS, PRETRAINED_HITS = 0.5, 0.8


class Answer(NamedTuple):
    verdict: str
    control: bool
    findings: str
    is_enough: bool = False  #: so that no more trials need be asked for
    rides: tuple[Ride, ...] = ()

    def record(self, journal: Journal) -> None:
        journal.end(verdict=self.verdict, control=self.control, findings=for_screen(self.findings))


class Answerable(Protocol):
    def answer(self) -> Answer: ...


def held_out_scores(bundle: Bundle) -> dict[str, Any]:
    return {**bundle.training, "trials": bundle.training["held_out"]}


def has_control(bundle: Bundle, scores: Mapping[str, Any]) -> bool:
    if not (verdict := scores["verdict"]) or bundle.policy.threshold is None:
        return False
    beyond_doubt = max(verdict["p_value"], verdict["p_value_rest"]) <= WEAK_SIGNIFICANCE
    return verdict["verdict"] == USABLE or beyond_doubt


class Question(NamedTuple):
    header: Path
    events: dict[str, str]
    start: Path | str | None  #: the model to check, or the person's last one to build on
    check: bool = False
    keep: Path | None = None  #: where to save a model that shows control

    def answer(self) -> Answer:
        from mubridge_host.replaying import replay
        from mubridge_host.scoring import describe
        from mubridge_host.training import train

        header, events, start, check, keep = self
        try:
            if check and start:
                bundle = Bundle.load(start)
                scores = replay(bundle, header, events).summary
            else:
                bundle = train(header, events, population=start)
                scores = held_out_scores(bundle)
        except MubridgeError as error:
            return Answer(NEEDS_CALIBRATION, False, str(error))
        if not (verdict := scores["verdict"]):
            return Answer(NEEDS_CALIBRATION, False, "No trial had a clean signal.")
        control = has_control(bundle, scores)
        findings = [f"{label}: {text}" for label, text in describe(scores)]
        enough = control and verdict["verdict"] == USABLE
        if check:
            needed = OWN_HITS if bundle.verdict else PRETRAINED_HITS
            enough = enough and scores["control"]["hits"] >= needed * scores["control"]["cues"]
        if keep and (enough if check else control):
            bundle.save(keep)
        return Answer(verdict["verdict"], control, "\n".join(findings), enough)


class Trainer:
    """A context manager. Ask one question at a time."""

    def __enter__(self) -> "Trainer":
        self._process, self._mailbox = spawn(f"{__package__}.training_process")
        os.setpriority(os.PRIO_PROCESS, self._process.pid, min(19, os.nice(0) + 10))
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        self._mailbox.end.close()

    def ask(self, question: Answerable) -> None:
        self._mailbox.post(question)

    def answer(self) -> Answer | None:
        answer = self._mailbox.take()
        if self._mailbox.closed:
            raise MubridgeError("Training failed. The kit may have run out of memory.")
        return answer


def serve(mailbox: Mailbox) -> None:
    import mubridge_host.training  # noqa: F401  (now, while the first trials are under way)

    logging.getLogger("mubridge").setLevel(logging.ERROR)
    while question := mailbox.take(wait=True):
        try:
            mailbox.post(question.answer(), wait=True)
        except MubridgeError as error:
            mailbox.post(Answer(NEEDS_CALIBRATION, False, str(error)), wait=True)
