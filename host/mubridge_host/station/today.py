"""What a person may still do on one day, and why not."""

from dataclasses import dataclass
from functools import cached_property

from mubridge.bundle import USABLE
from mubridge.errors import MubridgeError
from mubridge_host.station.endings import MINUTES_DONE, REPETITIONS_DONE
from mubridge_host.station.prescription import MODES, PASSIVE, SELF_PACED, Prescription
from mubridge_host.station.protocol import Protocol
from mubridge_host.station.store.records import THERAPY, Records, Session

SHORTEST_SESSION_SECONDS = 15  # and an attempt


@dataclass(frozen=True)
class Today:
    prescription: Prescription
    sessions: list[Session]

    @classmethod
    def of(cls, records: Records, day: str) -> "Today":
        if not (prescription := records.prescription()).has_hand:
            raise MubridgeError(
                "No hand therapy is prescribed for this person. The therapist can add it under "
                "Set up, with Prescription."
            )
        return cls(prescription, records.sessions(day))

    @property
    def repetitions(self) -> int:
        """A passive calibration's strokes count too."""
        return sum(session.repetitions for session in self.sessions)

    @property
    def seconds(self) -> float:
        return sum(s.seconds for s in self.sessions if s.kind == THERAPY or s.repetitions)

    @cached_property
    def repetitions_left(self) -> int:
        return max(0, self.prescription.repetitions - self.repetitions)

    @cached_property
    def seconds_left(self) -> float:
        return max(0.0, 60 * self.prescription.minutes - self.seconds)

    @property
    def pain(self) -> int:
        return max((session.pain or 0 for session in self.sessions), default=0)

    def limit_reached(self, repetitions: int, seconds: float) -> str:
        """The ending of a session that has made those repetitions and needs that long, if any."""
        if repetitions >= self.repetitions_left:
            return REPETITIONS_DONE
        return MINUTES_DONE if seconds > self.seconds_left else ""

    @property
    def is_complete(self) -> bool:
        return bool(self.limit_reached(0, SHORTEST_SESSION_SECONDS + self.prescription.attempt_s))

    @property
    def calibration(self) -> Session | None:
        """The latest that came to a verdict. The cap sits differently each day."""
        judged = (s for s in reversed(self.sessions) if s.verdict)
        return next((s for s in judged if s.side == self.prescription.side), None)

    @property
    def has_control(self) -> bool:
        return bool(self.calibration and self.calibration.control)

    @property
    def reads_well(self) -> bool:
        return bool(self.calibration and self.has_control and self.calibration.verdict == USABLE)

    def obstacle(self, mode: str) -> str:
        """Empty if that mode may start."""
        if mode not in self.prescription.modes:
            return f"The therapist has not prescribed {MODES[mode].title.lower()} therapy."
        if self.is_complete:
            return "Today's therapy is done."
        if not MODES[mode].needs_control:
            return ""
        if not self.calibration:
            return "Calibrate first, so that the kit can read your efforts today."
        if not self.has_control:
            return "The kit could not read your efforts today."
        if mode == SELF_PACED and not self.reads_well:
            return "The kit does not read your efforts well enough today to do without cues."
        return ""

    def protocol_obstacle(self, protocol: Protocol) -> str:
        return self.obstacle(PASSIVE) if protocol.task == PASSIVE else ""
