"""A person's wheelchair training: each scheme's model, the one to recommend, and what may start."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from mubridge.bundle import Bundle, locate
from mubridge.checksum import checksum
from mubridge.driving.schemes import DIRECT, SCHEMES, schemes_for
from mubridge.driving.tries import MOST_CHECKS, USED_UP, went_badly
from mubridge_host.station.store.person import Person
from mubridge_host.station.store.records import CHECK, DRIVE, NAVIGATION, Ride, Session

GOOD_GAIN = 0.9  #: of the way from chance to no errors


class RideModel(NamedTuple):
    path: Path
    digest: str
    origin: str  #: in words
    scores: Ride | None = None  #: held out, if it is this person's own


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
            path = self.person.model(session.number, scheme)
            if ride.passed and path.exists() and checksum(path) == ride.model:
                return RideModel(path, ride.model, "your own", ride)
        if scheme in self._deployed_models:
            return self._deployed_models[scheme]
        path = locate("builtin:hands-feet-8" if scheme == DIRECT else "builtin:hands-8")
        return RideModel(path, checksum(path), "made from other people")

    @cached_property
    def _deployed_models(self) -> dict[str, RideModel]:
        if not self.deployed:
            return {}
        model = RideModel(self.deployed, checksum(self.deployed), "installed with the kit")
        return dict.fromkeys(schemes_for(Bundle.load(self.deployed).classes), model)

    def checks(self, scheme: str) -> list[tuple[Session, Ride]]:
        """Of the model now in use."""
        digest = self.models[scheme].digest
        return [
            (session, ride) for session, ride in self._of(CHECK, scheme) if ride.model == digest
        ]

    def _todays_checks(self, scheme: str) -> list[Ride]:
        return [ride for session, ride in self.checks(scheme) if session.day == self.day]

    def todays_check(self, scheme: str) -> Ride | None:
        """The latest that came to a result."""
        return next((ride for ride in self._todays_checks(scheme) if ride.passed is not None), None)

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
            failed = (
                not ride.passed and went_badly(ride.efforts, ride.hits, ride.unwanted)
                for ride in self._todays_checks(scheme)
            )
            if sum(failed) >= MOST_CHECKS:
                return USED_UP
        elif kind == DRIVE:
            if not (check := self.todays_check(scheme)):
                return "Pass today's check with this scheme first."
            if not check.passed:
                return "Today's check was not passed, so the motors stay off."
        return ""
