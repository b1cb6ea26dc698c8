"""Where a recording goes in a BIDS tree, and the files that describe it."""

import errno
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from mubridge.atomic import replacing
from mubridge.errors import MubridgeError
from mubridge.folders import make_private
from mubridge.recorder.allowance import Allowance
from mubridge.recorder.brainvision import BAD, Marker, counter_name
from mubridge.sources import StreamInfo

BIDS_VERSION = "1.9.0"
SUBJECT_RULE = "subject takes up to 40 letters and digits, from A-Z and 0-9"
EVENTS_HEADER = "onset\tduration\ttrial_type\n"
_DERIVED = Path("derivatives", "mubridge")


def label(text: str) -> str:
    """BIDS allows letters and digits alone."""
    return re.sub("[^A-Za-z0-9]", "", text)[:40] or "unnamed"


def subject_label(given: str | None, bundle: Path | None = None) -> str:
    """By default, from the bundle's name. Cutting a given one down could merge two people."""
    if given is None:
        return label(bundle.stem if bundle else "")
    if (subject := given.removeprefix("sub-")) != label(subject):
        raise MubridgeError(f"The {SUBJECT_RULE}.")
    return subject


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def event_row(marker: Marker, rate_hz: float) -> str:
    onset, duration = (round(s * rate_hz) / rate_hz for s in (marker.onset_s, marker.duration_s))
    # A lone double quote would join the rows after it into one cell.
    text = "BAD " * (marker.kind == BAD) + marker.text.replace('"', "'")
    return f"{onset:.6f}\t{duration:.6f}\t{text}\n"


@dataclass(frozen=True)
class Place:
    root: Path
    subject: str
    session: int  #: a counter, since the computer may have no clock
    task: str
    allowance: Allowance | None = field(default=None, compare=False)

    @classmethod
    def claim_next(
        cls, root: Path, subject: str, task: str, allowance: Allowance | None = None
    ) -> "Place":
        own = root / f"sub-{subject}"
        try:
            make_private(own)
            # The derived files may outlive the EEG.
            used = (*own.iterdir(), *(root / _DERIVED / own.name).glob("ses-*"))
            names = (path.name.removeprefix("ses-") for path in used)
            last = max(map(int, filter(str.isdecimal, names)), default=0)
            place = cls(root, subject, last + 1, task, allowance)
            place.folder.parent.mkdir(0o700)
        except OSError as error:
            raise MubridgeError(
                f"Cannot record into {root}: {error.strerror}. Give another folder with --record, "
                "or add --no-record."
            ) from error
        return place

    @property
    def folder(self) -> Path:
        return self.root / f"sub-{self.subject}" / f"ses-{self.session:04d}" / "eeg"

    @property
    def header(self) -> Path:
        return self.raw("eeg.vhdr")

    def raw(self, ending: str) -> Path:
        return self.folder / f"sub-{self.subject}_ses-{self.session:04d}_task-{self.task}_{ending}"

    def derived(self, ending: str) -> Path:
        return self.root / _DERIVED / self.raw(ending).relative_to(self.root)

    def files(self) -> list[Path]:
        """Those of this recording that exist."""
        patterns = self.raw("*"), self.derived("*")
        return [path for pattern in patterns for path in pattern.parent.glob(pattern.name)]

    def require_unused(self) -> None:
        if files := self.files():
            raise FileExistsError(errno.EEXIST, f"{files[0].name} exists")

    def release(self) -> None:
        """Remove the folders that hold nothing, short of the root."""
        for folder in (self.folder, self.derived("").parent):
            while folder != self.root:
                with suppress(OSError):
                    folder.rmdir()
                folder = folder.parent

    def describe(self, info: StreamInfo, channels: Sequence[str]) -> None:
        for folder in (self.folder, self.derived("").parent):
            make_private(folder)
        sidecar = {
            "TaskName": self.task,
            "SamplingFrequency": info.rate_hz,
            "EEGChannelCount": len(channels),
            "RecordingType": "continuous",
            **dict.fromkeys(("EEGReference", "PowerLineFrequency", "SoftwareFilters"), "n/a"),
        }
        _write(self.raw("eeg.json"), json.dumps(sidecar, indent=1))
        rows = ["name\ttype\tunits", *(f"{name}\tEEG\tµV" for name in channels)]
        rows += [f"{counter_name(channels)}\tMISC\tn/a"] if info.counter else []
        _write(self.raw("channels.tsv"), "\n".join(rows))

    def publish(self, header: str) -> None:
        """The header comes last, so that a recording which has one can be opened."""
        _write(self.header, header)
        for folder in (*self.derived("").parents[:5], *self.header.parents[:4]):
            _sync(folder)

    def enlist(self) -> None:
        """Describe the tree, and list the subject in it. The recording opens without these."""
        common = {"Name": "mubridge", "BIDSVersion": BIDS_VERSION}
        derived = {**common, "DatasetType": "derivative", "GeneratedBy": [{"Name": "mubridge"}]}
        for folder, description in ((self.root, common), (self.root / _DERIVED, derived)):
            if not (path := folder / "dataset_description.json").exists():
                _write(path, json.dumps(description, indent=1))
        self._list_subject()

    def _list_subject(self) -> None:
        path, name = self.root / "participants.tsv", f"sub-{self.subject}"
        # Latin-1 keeps every byte of a table that somebody else wrote.
        table = path.read_bytes().decode("latin-1") if path.exists() else "participant_id"
        if name not in table.split():
            columns = table.partition("\n")[0].count("\t")
            _write(path, table.rstrip("\r\n") + f"\n{name}" + "\tn/a" * columns, "latin-1")


def _write(path: Path, text: str, encoding: str = "utf-8") -> None:
    permissions = path.stat().st_mode & 0o777 if path.exists() else 0o600
    with replacing(path, "w", encoding=encoding, newline="") as file:
        os.fchmod(file.fileno(), permissions)
        print(text, file=file)
