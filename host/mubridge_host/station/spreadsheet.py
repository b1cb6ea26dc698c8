"""A person's records as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from mubridge.spreadsheet import as_text
from mubridge_host.station.store.records import Records, Ride, Session, Trial


def sessions_csv(records: Records) -> bytes:
    name = _cell(records.name())
    rows = ([name, *map(_cell, session)] for session in records.sessions())
    return _table(["person", "session", *Session._fields[1:]], rows)


def trials_csv(records: Records) -> bytes:
    def rows() -> Iterable[list[Any]]:
        name = records.name()
        for session, trials in records.each_with_trials():
            shared = [_cell(cell) for cell in (name, *session[:2], *session[3:6])]
            yield from ([*shared, *map(_cell, trial)] for trial in trials)

    shared_columns = ["person", "session", "day", "choice", "side", "simulated"]
    return _table([*shared_columns, "trial", *Trial._fields[1:]], rows())


def rides_csv(records: Records) -> bytes:
    name, sessions = records.name(), {session.number: session for session in records.sessions()}
    own = ((ride, sessions[ride.session]) for ride in records.rides())
    rows = ([*map(_cell, (name, s.day, s.kind, s.simulated, *ride))] for ride, s in own)
    return _table(["person", "day", "kind", "simulated", *Ride._fields], rows)


def _cell(value: Any) -> Any:
    return round(value, 6) if type(value) is float else as_text(value)


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    # The quotes keep a name whole where the spreadsheet splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")  # Excel needs the mark
