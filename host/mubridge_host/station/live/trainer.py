"""Checks and trains models in a process of its own, at a low priority."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

from mubridge.bundle import NEEDS_CALIBRATION, USABLE, Bundle
from mubridge.errors import MubridgeError
from mubridge_host.station.messages import Mailbox, spawn

# A model that is short of usable has only its p-value to show, after several looks at the trials.
WEAK_SIGNIFICANCE = 0.005
# The share of cues that a check must hit. With fewer, training is worth two more minutes.
OWN_HITS, PRETRAINED_HITS = 0.5, 0.8


class Question(NamedTuple):
    header: Path
    events: dict[str, str]
    start: Path | str | None  #: the model to check, or the person's last one to build on
    check: bool = False
    keep: Path | None = None  #: where to save a model that shows control


class Answer(NamedTuple):
    verdict: str
    control: bool
    findings: str
    is_enough: bool = False  #: so that no more trials need be asked for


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

    def ask(self, question: Question) -> None:
        self._mailbox.post(question)

    def answer(self) -> Answer | None:
        answer = self._mailbox.take()
        if self._mailbox.closed:
            raise MubridgeError("Training failed. The kit may have run out of memory.")
        return answer


def answer(question: Question) -> Answer:
    from mubridge_host.replaying import replay
    from mubridge_host.scoring import describe
    from mubridge_host.training import train

    header, events, start, check, keep = question
    try:
        if check and start:
            bundle = Bundle.load(start)
            scores = replay(bundle, header, events).summary
        else:
            bundle = train(header, events, population=start)
            scores = {**bundle.training, "trials": bundle.training["held_out"]}
    except MubridgeError as error:
        return Answer(NEEDS_CALIBRATION, False, str(error))
    if not (verdict := scores["verdict"]):
        return Answer(NEEDS_CALIBRATION, False, "No trial had a clean signal.")
    beyond_doubt = max(verdict["p_value"], verdict["p_value_rest"]) <= WEAK_SIGNIFICANCE
    control = bundle.policy.threshold is not None and (verdict["verdict"] == USABLE or beyond_doubt)
    findings = [f"{label}: {text}" for label, text in describe(scores)]
    enough = control and verdict["verdict"] == USABLE
    if check:
        needed = OWN_HITS if bundle.verdict else PRETRAINED_HITS
        enough = enough and scores["control"]["hits"] >= needed * scores["control"]["cues"]
    if keep and (enough if check else control):
        bundle.save(keep)
    return Answer(verdict["verdict"], control, "\n".join(findings), enough)


def serve(mailbox: Mailbox) -> None:
    import mubridge_host.training  # noqa: F401  (now, while the first trials are under way)

    logging.getLogger("mubridge").setLevel(logging.ERROR)
    while question := mailbox.take(wait=True):
        try:
            mailbox.post(answer(question), wait=True)
        except MubridgeError as error:
            mailbox.post(Answer(NEEDS_CALIBRATION, False, str(error)), wait=True)
