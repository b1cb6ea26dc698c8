"""A person's wheelchair training: each scheme's model, the one to recommend, and what may start."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mubridge.bundle import Bundle, locate
from mubridge.checksum import checksum
from mubridge.driving.schemes import DIRECT, SCHEMES, schemes_for
from mubridge_host.station.store.person import Person
from mubridge_host.station.store.records import CHECK, DRIVE, NAVIGATION, Ride, Session

#: A rider whose commands come by chance would pass in the end, if they could go on trying.
MOST_CHECKS = 3
GOOD_GAIN = 0.9  #: of the way from chance to no errors


class RideModel(NamedTuple):
    path: Path
    origin: str  #: in words
    scores: Ride | None = None  #: held out, if it is this person's own

    @property
    def digest(self) -> str:
        return checksum(self.path)


def reads_well(scores: Ride | None, gain: float = GOOD_GAIN) -> bool:
    """By a calibration's held-out trials."""
    if not (scores and scores.passed) or scores.chance is None:
        return False
    return scores.hits >= scores.efforts * (scores.chance + gain * (1 - scores.chance))


@dataclass(frozen=True)
class Riding:
    """`deployed` stands in for a model that the person lacks. `simulated` is the station's mode."""

    person: Person
    day: str
    deployed: Path | None
    simulated: bool

    @cached_property
    def history(self) -> list[tuple[Session, Ride]]:
        """The newest first."""
        sessions = {session.number: session for session in self.person.records.sessions()}
        return [(sessions[ride.session], ride) for ride in reversed(self.person.records.rides())]

    def _of(self, kind: str, scheme: str) -> list[tuple[Session, Ride]]:
        """A simulated person's results must never count for a real one."""
        return [
            (session, ride)
            for session, ride in self.history
            if (session.kind, ride.scheme) == (kind, scheme)
            and (self.simulated or not session.simulated)
        ]

    @cached_property
    def models(self) -> dict[str, RideModel]:
        return {scheme: self._model(scheme) for scheme in SCHEMES}

    def _model(self, scheme: str) -> RideModel:
        for session, ride in self._of(NAVIGATION, scheme):
            own = RideModel(self.person.model(session.number, scheme), "your own", ride)
            if ride.passed and own.path.exists() and own.digest == ride.model:
                return own
        if self.deployed and scheme in schemes_for(Bundle.load(self.deployed).classes):
            return RideModel(self.deployed, "installed with the kit")
        shipped = "builtin:hands-feet-8" if scheme == DIRECT else "builtin:hands-8"
        return RideModel(locate(shipped), "made from other people")

    def checks(self, scheme: str) -> list[tuple[Session, Ride]]:
        """Of the model now in use."""
        digest = self.models[scheme].digest
        return [
            (session, ride) for session, ride in self._of(CHECK, scheme) if ride.model == digest
        ]

    def todays_check(self, scheme: str) -> Ride | None:
        """The latest that came to a result."""
        today = (ride for session, ride in self.checks(scheme) if session.day == self.day)
        return next((ride for ride in today if ride.passed is not None), None)

    def last_check(self, scheme: str) -> Ride | None:
        return next((ride for _, ride in self.checks(scheme) if ride.passed is not None), None)

    @cached_property
    def recommended(self) -> str | None:
        """The quickest that works well. Failing that, the simplest that shows any control.

        A check is self-paced and on new EEG, so it overrules the calibration.
        """
        for scheme, model in self.models.items():
            check = self.last_check(scheme)
            if check.passed if check else reads_well(model.scores):
                return scheme
        return next((scheme for scheme in reversed(SCHEMES) if self.models[scheme].scores), None)

    @property
    def may_drive(self) -> bool:
        return not all(self.obstacle(DRIVE, scheme) for scheme in SCHEMES)

    def obstacle(self, kind: str, scheme: str) -> str:
        """Empty if that may start. Nothing bars the simulator."""
        if kind == CHECK:
            today = [ride for session, ride in self.checks(scheme) if session.day == self.day]
            # One that is broken off counts too, if it was going badly.
            failed = [r for r in today if not r.passed and (r.unwanted or r.hits < r.efforts)]
            if len(failed) >= MOST_CHECKS:
                return f"That is {MOST_CHECKS} checks today. Calibrate again, or try tomorrow."
        elif kind == DRIVE:
            if not (check := self.todays_check(scheme)):
                return "Pass today's check with this scheme first."
            if not check.passed:
                return "Today's check was not passed, so the motors stay off."
        return ""
