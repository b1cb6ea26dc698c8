"""A model for each driving scheme, from one calibration in the forest."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mubridge.bundle import NEEDS_CALIBRATION, NO_CONTROL, REST, USABLE, Bundle
from mubridge.checksum import checksum
from mubridge.driving.check import BUDGET_PER_MINUTE
from mubridge.driving.moves import FORWARD, LEFT, RIGHT, TURN
from mubridge.driving.schemes import DIRECT, SCAN, SCHEMES, TWO
from mubridge.errors import MubridgeError
from mubridge_host.observation import MI
from mubridge_host.station.live.trainer import Answer, has_control, held_out_scores
from mubridge_host.station.paradigm import STAND
from mubridge_host.station.riding import reads_well
from mubridge_host.station.store.person import Person
from mubridge_host.station.store.records import Ride, Session

# Each cue's class. A scheme's second way is tried only where its first shows no control, and not
# whenever it scores better, since the best of several scores is too good.
_WAYS = {
    DIRECT: [{FORWARD: FORWARD, LEFT: LEFT, RIGHT: RIGHT}],
    TWO: [{LEFT: LEFT, RIGHT: RIGHT}, {FORWARD: FORWARD, LEFT: TURN, RIGHT: TURN}],
    SCAN: [dict.fromkeys((FORWARD, LEFT, RIGHT), "any movement"), {FORWARD: FORWARD}],
}
# At the budget itself, a good rider would often make the two unwanted commands that fail a check.
# A smaller budget would do no better: these few minutes of rest cannot show where it lies.
_STRICTER_ODDS = 2
_SEPARATING_GAIN = 0.7


def _stricter(bundle: Bundle) -> Bundle:
    scored = bundle.policy.threshold
    assert scored
    threshold = _STRICTER_ODDS * scored / (1 - scored + _STRICTER_ODDS * scored)
    training = {**bundle.training, "scored_at_threshold": scored}
    return replace(bundle, policy=replace(bundle.policy, threshold=threshold), training=training)


class SchemesQuestion(NamedTuple):
    header: Path
    person: Person
    session: Session

    def answer(self) -> Answer:
        from mubridge_host.scoring import describe

        rides, findings, verdicts, separating = [], [], [], None
        for scheme, ways in _WAYS.items():
            title = SCHEMES[scheme].title
            try:
                # Movements that differ are each detected better than their average is.
                bundle = separating if scheme == SCAN and separating else self._train(ways)
            except MubridgeError as error:
                findings.append(f"{title}: {error}")
                continue
            rows = describe(held_out_scores(bundle))
            findings += [f"{title}. {label}: {text}" for label, text in rows]
            rides.append(self._kept(scheme, bundle))
            verdicts.append(bundle.verdict)
            separating = bundle if reads_well(rides[-1], _SEPARATING_GAIN) else separating
        control = any(ride.passed for ride in rides)
        verdict = NO_CONTROL if NO_CONTROL in verdicts and not control else NEEDS_CALIBRATION
        verdict = USABLE if USABLE in verdicts else verdict
        return Answer(verdict, control, "\n".join(findings), rides=tuple(rides))

    def _train(self, ways: list[dict[str, str]]) -> Bundle:
        from mubridge_host.training import train

        first, *others = ways
        events = {MI + cue: name for cue, name in (first | {STAND: REST}).items()}
        bundle = train(self.header, events, unwanted_per_minute=BUDGET_PER_MINUTE)
        if others and not has_control(bundle, held_out_scores(bundle)):
            return self._train(others)
        return bundle

    def _kept(self, scheme: str, bundle: Bundle) -> Ride:
        path, digest = self.person.model(self.session.number, scheme), ""
        if control := has_control(bundle, held_out_scores(bundle)):
            _stricter(bundle).save(path)
            digest = checksum(path)
        # Trials, and not commands: most of those would come after the two seconds are over.
        trials, commands = bundle.training["held_out"] or {}, bundle.training["control"]
        counts = trials.get("trials", 0), trials.get("correct", 0), commands["unwanted"]
        ride = Ride(self.session.number, scheme, digest, control, *counts, 60 * commands["minutes"])
        return ride._replace(chance=trials.get("chance"))
