"""The folder that holds everything about one person."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from mubridge.recorder.appending import drop_broken_line
from mubridge.recorder.bids import Place, label
from mubridge_host.station.endings import INTERRUPTED
from mubridge_host.station.store.records import Records, Session

RECORDS, MODELS, EEG = "records.sqlite", "models", "eeg"
_TEXT_FILES = ("eeg.vmrk", "events.tsv"), ("decisions.csv", "frames.csv")


@dataclass(frozen=True)
class Person:
    """The name is in the records alone, so no path or recording gives it away."""

    folder: Path

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def records(self) -> Records:
        return Records(self.folder / RECORDS)

    def model(self, session: int, scheme: str = "") -> Path:
        return self.folder / MODELS / f"{session}{scheme and '-'}{scheme}.mubridge"

    def place(self, session: Session) -> Place:
        return Place(self.folder / EEG, self.id, session.number, label(session.choice))

    def recover(self) -> None:
        """Close the sessions that were never ended. None may be running."""
        for session in self.records.unended():
            place, (raw, derived) = self.place(session), _TEXT_FILES
            for path in (*map(place.raw, raw), *map(place.derived, derived)):
                if path.exists():
                    drop_broken_line(path)
            self.records.update(session.number, ending=INTERRUPTED)

    def delete_eeg(self) -> None:
        discard(self.folder / EEG)


def discard(folder: Path) -> None:
    """Renamed first, so that a power cut leaves nothing half there. Restarting ends the job."""
    if folder.exists():
        doomed = folder.with_name(f".{folder.name}.partial")
        shutil.rmtree(doomed, ignore_errors=True)
        shutil.rmtree(folder.rename(doomed))
