"""One person's prescriptions, sessions and trials, in SQLite. Order is by number, never by date."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from mubridge.errors import MubridgeError
from mubridge.fields import Fields
from mubridge_host.station.prescription import Prescription

FORMAT_VERSION = 2
CALIBRATION, THERAPY = "calibration", "therapy"
NAVIGATION, COURSE, CHECK, DRIVE = CHAIR_KINDS = "navigation", "course", "check", "drive"
CUE, CATCH, UNCUED = "cue", "catch", "uncued"
BY_BRAIN, ASSISTED, PASSIVELY = "brain", "assisted", "passive"
# Each takes a file from the version before to its own.
_SCHEMAS = [(Path(__file__).parent / name).read_text() for name in ("schema.sql", "schema-2.sql")]
# Where the signal was too poor to score, a cue is a miss and a catch trial is left out. Either way
# the doubt counts against the decoder.
TOTALS = f"""
UPDATE sessions SET seconds = :seconds, (trials, brain, assisted, passive, unfinished, cues, hits,
    catches, false_hits, rhythm_trials, opposite_db, same_db, rhythm_catches, chance_db) = (
    SELECT count(*), total(moved_by = '{BY_BRAIN}'), total(moved_by = '{ASSISTED}'),
        total(moved_by = '{PASSIVELY}'), total(NOT finished),
        total(kind = '{CUE}' AND threshold NOT NULL), total(kind = '{CUE}' AND detected),
        total(caught AND detected NOT NULL), total(caught AND detected),
        count(opposite_db) FILTER (WHERE NOT caught), avg(opposite_db) FILTER (WHERE NOT caught),
        avg(same_db) FILTER (WHERE NOT caught),
        count(opposite_db) FILTER (WHERE caught), avg(opposite_db) FILTER (WHERE caught)
    FROM (SELECT *, kind = '{CATCH}' AS caught FROM trials WHERE session = :session))
WHERE number = :session
"""


class Trial(NamedTuple):
    number: int
    kind: str  #: in therapy CUE, CATCH or UNCUED; in a calibration, the cue's label
    onset_s: float  #: in the session's recording
    doubt_ms: float | None = None  #: how far the network may have moved the onset, either way
    threshold: float | None = None
    detected: bool | None = None  #: None if it was not scored
    delay_s: float | None = None
    moved_by: str | None = None  #: BY_BRAIN, ASSISTED or PASSIVELY
    direction: str | None = None
    moved_s: float | None = None
    finished: bool | None = None
    opposite_db: float | None = None  #: the change of 8-30 Hz power, opposite the hand
    same_db: float | None = None


class Ride(NamedTuple):
    """A wheelchair session's scores. A calibration in the forest has one for each scheme."""

    session: int
    scheme: str
    model: str  #: the SHA-256 of its bundle
    passed: bool | None = None  #: control was found, the check passed, or the course finished
    efforts: int = 0
    hits: int = 0
    unwanted: int = 0
    watched_s: float = 0.0  #: the time in which those were counted
    delay_s: float | None = None
    chance: float | None = None  #: in a calibration, the share of hits that guessing would give
    course: str | None = None
    driving_s: float = 0.0
    metres: float | None = None
    moves: int = 0
    off_course: int | None = None
    stops: int = 0
    collisions: int = 0


class Session(NamedTuple):
    number: int
    day: str
    kind: str  #: CALIBRATION, THERAPY or one of CHAIR_KINDS
    choice: str  #: its protocol, mode, length or scheme
    side: str  #: empty for a chair
    simulated: bool
    seconds: float
    ending: str | None  #: None until it has ended
    verdict: str | None
    control: bool  #: its model may trigger the hand that day
    findings: str
    pain: int | None
    fatigue: int | None
    trials: int
    brain: int
    assisted: int
    passive: int
    unfinished: int  #: of those three
    cues: int
    hits: int
    catches: int
    false_hits: int
    rhythm_trials: int
    opposite_db: float | None
    same_db: float | None
    rhythm_catches: int
    chance_db: float | None  #: `opposite_db` in the catch trials

    @property
    def repetitions(self) -> int:
        return self.brain + self.assisted + self.passive


class Records:
    """Each call is one transaction on its own connection, so any thread or process may make it."""

    def __init__(self, path: Path) -> None:
        self._path = path

    @classmethod
    def create(cls, path: Path, name: str, day: str, prescription: Prescription) -> "Records":
        path.touch(0o600)
        with (records := cls(path))._open() as database:
            database.executescript(f"BEGIN; {''.join(_SCHEMAS)}")
            database.execute("INSERT INTO person VALUES (?)", [name])
        records.prescribe(name, day, prescription)
        return records

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        address = f"{self._path.absolute().as_uri()}?mode=rw"
        try:
            with closing(sqlite3.connect(address, timeout=10, uri=True)) as database, database:
                # A commit is the journal's deletion, which only EXTRA carries through a power cut.
                database.execute("PRAGMA synchronous = EXTRA")
                if _version(database) > FORMAT_VERSION:
                    raise MubridgeError(
                        "These records are from a later mubridge. Upgrade this one."
                    )
                yield database
        except sqlite3.Error as error:
            raise MubridgeError(
                f"Cannot use the person's records: {error}. If the disk is full, free some space. "
                "If they are damaged, delete the person and restore a backup."
            ) from error

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._open() as database:
            return database.execute(query, values).fetchall()

    def check(self) -> None:
        """For a file that came from elsewhere."""
        layout = "SELECT type, name, sql FROM sqlite_schema ORDER BY name"
        with closing(sqlite3.connect(":memory:")) as ours:
            ours.executescript("".join(_SCHEMAS[: self._rows("PRAGMA user_version")[0][0]]))
            same = ours.execute(layout).fetchall() == self._rows(layout)
        if not same or self._rows("PRAGMA integrity_check") != [("ok",)]:
            raise MubridgeError("The records are damaged, or are not mubridge's.")
        if len(self._rows("SELECT * FROM person")) != 1 or not self.prescriptions():
            raise MubridgeError("The records lack the person or their prescription.")

    def snapshot(self) -> bytes:
        with self._open() as database:
            database.execute("BEGIN EXCLUSIVE")
            return self._path.read_bytes()

    def name(self) -> str:
        return "".join(name for (name,) in self._rows("SELECT name FROM person"))

    def prescribe(self, name: str, day: str, prescription: Prescription) -> None:
        row = {"day": day, **asdict(prescription), "modes": ",".join(prescription.modes)}
        with self._open() as database:
            database.execute("UPDATE person SET name = ?", [name])
            _insert(database, "prescriptions", row)

    def prescriptions(self) -> list[tuple[str, Prescription]]:
        """Each with its first day. The last is in force."""
        with self._open() as database:
            database.row_factory = sqlite3.Row
            rows = database.execute("SELECT * FROM prescriptions ORDER BY number").fetchall()
        return [(r["day"], Prescription.read(Fields(dict(r), "the records"))) for r in rows]

    def prescription(self) -> Prescription:
        return self.prescriptions()[-1][1]

    def begin(self, day: str, kind: str, choice: str, side: str, simulated: bool) -> int:
        row = {"day": day, "kind": kind, "choice": choice, "side": side, "simulated": simulated}
        with self._open() as database:
            # Only now, since reading or backing up must also work on a full disk.
            if kind in CHAIR_KINDS and (version := _version(database)) < FORMAT_VERSION:
                database.executescript(f"BEGIN; {''.join(_SCHEMAS[version:])}")
            return _insert(database, "sessions", row)

    def save(self, session: int, seconds: float, *trials: Trial) -> Session:
        """A trial replaces any with its number."""
        with self._open() as database:
            for trial in trials:
                _insert(database, "trials", {"session": session, **trial._asdict()})
            database.execute(TOTALS, {"session": session, "seconds": seconds})
        return self.session(session)

    def save_rides(self, *rides: Ride) -> None:
        """A ride replaces any with its session and scheme."""
        with self._open() as database:
            for ride in rides:
                _insert(database, "rides", ride._asdict())

    def rides(self) -> list[Ride]:
        with self._open() as database:
            query = "SELECT * FROM rides ORDER BY session"
            return list(map(Ride._make, database.execute(query))) if _version(database) > 1 else []

    def update(self, session: int, **values: Any) -> None:
        assert set(values) <= set(Session._fields)
        assignments = ", ".join(f"{name} = ?" for name in values)
        self._rows(f"UPDATE sessions SET {assignments} WHERE number = ?", *values.values(), session)

    def session(self, number: int) -> Session:
        for row in self._rows("SELECT * FROM sessions WHERE number = ?", number):
            return Session(*row)
        raise MubridgeError(f"There is no session {number}.")

    def sessions(self, day: str | None = None) -> list[Session]:
        query = "SELECT * FROM sessions WHERE day = coalesce(?, day) ORDER BY number"
        return list(map(Session._make, self._rows(query, day)))

    def unended(self) -> list[Session]:
        return list(map(Session._make, self._rows("SELECT * FROM sessions WHERE ending IS NULL")))

    def last_with_control(self, side: str) -> int | None:
        return self._rows("SELECT max(number) FROM sessions WHERE control AND side = ?", side)[0][0]

    def each_with_trials(self) -> Iterator[tuple[Session, list[Trial]]]:
        """A query for each, so that a running session's writes can come between."""
        query = f"SELECT {', '.join(Trial._fields)} FROM trials WHERE session = ? ORDER BY number"
        with self._open() as database:
            for session in self.sessions():
                rows = database.execute(query, [session.number]).fetchall()
                yield session, list(map(Trial._make, rows))


def _version(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def _insert(database: sqlite3.Connection, table: str, row: dict[str, Any]) -> int:
    names, marks = ", ".join(row), ", ".join("?" * len(row))
    cursor = database.execute(f"REPLACE INTO {table} ({names}) VALUES ({marks})", [*row.values()])
    return cursor.lastrowid or 0
