"""Who is in a study: their recordings, groups and conditions, checked before the long work."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from mne.io import BaseRaw

from mubridge import electrodes
from mubridge.errors import MubridgeError
from mubridge_host import cohort
from mubridge_host.analysis import physionet
from mubridge_host.analysis.participants import Participant, identity, read_participants
from mubridge_host.events import find_labels
from mubridge_host.recording import Recording, RecordingLike

Recordings: TypeAlias = RecordingLike | Sequence[RecordingLike]
#: A folder of people, one person's recordings, or each person's by name.
Sources: TypeAlias = Recordings | Mapping[str, Recordings]

SIMULATION_KEY = "MubridgeSimulation"
EVERYONE = "all"
_LABELS_SHOWN = 20


@dataclass(frozen=True)
class Run:
    source: Path | BaseRaw
    day: str
    condition: str = ""
    classes: tuple[tuple[str, str], ...] = ()  #: (label as in the file, class)


@dataclass(frozen=True)
class Person:
    name: str
    runs: tuple[Run, ...]
    group: str = EVERYONE
    affected: str = ""


@dataclass(frozen=True)
class Cohort:
    people: tuple[Person, ...]
    channels: tuple[str, ...]  #: those that every recording has
    rates_hz: tuple[float, ...]
    simulation: str  #: what was planted, or empty for real people
    notes: tuple[str, ...]

    @property
    def is_simulated(self) -> bool:
        return bool(self.simulation)

    @property
    def runs(self) -> list[Run]:
        return [run for person in self.people for run in person.runs]


@dataclass(frozen=True)
class Wanted:
    """Which trials an analysis reads if the user does not say."""

    label: re.Pattern[str]  #: matches a cue that names its own class
    physionet_conditions: tuple[str, ...]
    example: str  #: of --events
    accepts: Callable[[str], object] = bool  #: whether it can use a class that the user names


def gather(
    sources: Sources,
    wanted: Wanted,
    events: Mapping[Any, str] | None,
    files: Sequence[str] | None,
    participants: str | Path | None,
    reading: Mapping[str, Any],
) -> Cohort:
    folder = _folder(sources)
    people, notes = _find(sources, folder, files), []
    if not files:
        people = _choose_physionet_runs(people, wanted, folder is not None, notes)
    if folder and not participants and (folder / "participants.tsv").is_file():
        participants = folder / "participants.tsv"
    people = _describe(people, participants, folder)
    typed = None if events is None else _tidy(events, wanted)

    found = _Survey(wanted, typed, reading)
    people = [replace(person, runs=found.label(person.runs)) for person in people]
    found.check(notes)
    kept, rates_hz = tuple(person for person in people if person.runs), sorted(found.rates_hz)
    return Cohort(kept, (*found.channels,), (*rates_hz,), _simulation(kept[0].runs[0]), (*notes,))


def _simulation(run: Run) -> str:
    """What was planted, if the run lies in a simulated cohort."""
    for folder in run.source.resolve().parents[:3] if isinstance(run.source, Path) else ():
        with suppress(OSError, ValueError, KeyError, TypeError):
            described = json.loads((folder / "dataset_description.json").read_bytes())
            return str(described[SIMULATION_KEY])
    return ""


def some(names: Collection[str], most: int = 8) -> str:
    return ", ".join(list(names)[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def _as_list(sources: Recordings) -> list[Path | BaseRaw]:
    listed = [sources] if isinstance(sources, str | Path | BaseRaw) else list(sources)
    if not listed or not all(isinstance(each, str | Path | BaseRaw) for each in listed):
        raise MubridgeError("Give a folder of people, or recordings as paths or MNE Raw objects.")
    return [each if isinstance(each, BaseRaw) else Path(each) for each in listed]


def _folder(sources: Sources) -> Path | None:
    listed = [] if isinstance(sources, Mapping) else _as_list(sources)
    folders = [each for each in listed if isinstance(each, Path) and each.is_dir()]
    if folders and len(listed) > 1:
        raise MubridgeError(
            f"{folders[0]} is a folder. Give one folder of people, or one person's files. "
            "--files chooses within a folder."
        )
    return folders[0] if folders else None


def _find(sources: Sources, folder: Path | None, files: Sequence[str] | None) -> list[Person]:
    if folder:
        return [
            Person(name, tuple(Run(path, day) for day, paths in days.items() for path in paths))
            for name, days in cohort.find_people(folder, files).items()
        ]
    if files:
        raise MubridgeError("--files chooses within a folder. Give one, or leave --files out.")
    named: dict[str, list[Path | BaseRaw]] = {}
    if isinstance(sources, Mapping):
        named = {str(name): _as_list(own) for name, own in sources.items()}
    else:
        listed = _as_list(sources)
        owners = [_named_owner(source) for source in listed]
        for source, owner in zip(listed, owners, strict=True):
            named.setdefault(owner if all(owners) else "one person", []).append(source)
    every = [source for own in named.values() for source in own]
    if len({each.resolve() if isinstance(each, Path) else id(each) for each in every}) < len(every):
        raise MubridgeError("A recording is given twice, and would count twice. Give each once.")
    return [
        Person(name, tuple(Run(source, _entity("ses", source)) for source in own))
        for name, own in named.items()
    ]


def _named_owner(source: Path | BaseRaw) -> str:
    if isinstance(source, Path) and physionet.run_number(source):
        return source.name[:4].upper()
    return _entity("sub", source)


def _entity(key: str, source: Path | BaseRaw) -> str:
    return cohort._entity(key, Path(source.name)) if isinstance(source, Path) else ""


def _choose_physionet_runs(
    people: list[Person], wanted: Wanted, is_folder: bool, notes: list[str]
) -> list[Person]:
    """The same labels mean other movements in its other runs."""

    def is_wanted(run: Run) -> bool:
        task = physionet.task_of(run.source)
        return bool(task and task.is_one_handed and task.condition in wanted.physionet_conditions)

    runs = [run for person in people for run in person.runs]
    is_physionet = all(physionet.run_number(run.source) for run in runs)
    if not (is_folder and is_physionet and any(map(is_wanted, runs))):
        return people
    numbers = sorted({physionet.run_number(run.source) or 0 for run in runs if is_wanted(run)})
    notes.append(
        f"Of PhysioNet's runs, this uses {', '.join(map(str, numbers))}: left or right hand."
    )
    chosen = [replace(each, runs=tuple(filter(is_wanted, each.runs))) for each in people]
    return [person for person in chosen if person.runs]


def _describe(people: list[Person], path: str | Path | None, folder: Path | None) -> list[Person]:
    rows = read_participants(path) if path else {}
    if not any(row.group or row.affected or row.conditions for row in rows.values()):
        rows = {}  # such as a BIDS tree's, which may list only ages
    if len(rows) == len(people) == 1 and people[0].name == "one person":
        people = [replace(people[0], name=next(iter(rows.values())).name)]
    keys = [identity(person.name) for person in people]
    if rows and len(set(keys)) < len(keys):
        alike = [each.name for each, key in zip(people, keys, strict=True) if keys.count(key) > 1]
        raise MubridgeError(f"A table cannot tell {some(alike)} apart. Rename their folders.")
    if rows and (absent := [each.name for each in people if identity(each.name) not in rows]):
        raise MubridgeError(
            f"{path} has no row for {some(absent)}. Add them, or leave them out with --files."
        )
    described = []
    for person in people:
        row = rows.get(identity(person.name), Participant(person.name, "", ""))
        runs = tuple(replace(run, condition=_condition(run, row, folder)) for run in person.runs)
        described.append(Person(person.name, runs, row.group or EVERYONE, row.affected))
    patients = {person.group for person in described if person.affected} - {EVERYONE}
    if unsided := [each.name for each in described if each.group in patients and not each.affected]:
        raise MubridgeError(
            f"{path} gives no affected side for {some(unsided)}, though others in their group "
            "have one. Fill it in, or give them another group."
        )
    return described


def _condition(run: Run, row: Participant, folder: Path | None) -> str:
    """From the table; or else from what the file's name says."""
    if not row.conditions:
        task = physionet.task_of(run.source)
        return task.condition if task else _entity("task", run.source).partition("-")[2].lower()
    path = run.source if isinstance(run.source, Path) else Path(run.source.filenames[0] or "")
    path = path.relative_to(folder) if folder else path
    found = {
        condition
        for condition, patterns in row.conditions
        if not patterns or any(cohort._matches(path, pattern) for pattern in patterns)
    }
    if len(found) != 1:
        raise MubridgeError(
            f"The participants table gives {path} {' and '.join(sorted(found)) or 'no condition'}. "
            "Give each file one, with a pattern such as *run-1* in a column named files; or leave "
            "it out with --files."
        )
    return found.pop()


def _tidy(events: Mapping[Any, str], wanted: Wanted) -> dict[str, str]:
    if not isinstance(events, Mapping):
        raise MubridgeError('Give the events as a dict, such as {"T1": "left", "T2": "right"}.')
    typed = {str(label): " ".join(str(name).lower().split()) for label, name in events.items()}
    # Rest is what lies before each cue.
    typed = {label: name for label, name in typed.items() if name not in ("rest", "relax")}
    unknown = [name for name in typed.values() if not wanted.accepts(name)]
    if unknown or not typed:
        raise MubridgeError(
            f"This cannot use {some(unknown) or 'rest alone'}. Give --events like {wanted.example}."
        )
    return typed


class _Survey:
    """Opens each recording once, for its cues, channels and rate."""

    def __init__(
        self, wanted: Wanted, typed: Mapping[str, str] | None, reading: Mapping[str, Any]
    ) -> None:
        self._wanted, self._typed, self._reading = wanted, typed, reading
        self._unfound = set(typed or ())
        self._labels: set[str] = set()
        self._uncued: list[str] = []
        self._seen: set[str] = set()
        self.channels: list[str] = []
        self.rates_hz: set[float] = set()

    def label(self, runs: Sequence[Run]) -> tuple[Run, ...]:
        labelled = []
        for run in runs:
            recording = Recording(run.source, **self._reading)
            classes = self._classes(run, recording)
            if not classes:
                self._uncued.append(recording.name)
                continue
            own = [name for name in recording.channels if name != "-"]
            self.channels = electrodes.shared(self.channels, own) if self.rates_hz else own
            if not self.channels:
                raise MubridgeError(
                    f"{recording.name} shares no channel with the recordings before it. Leave it "
                    "out with --files, or name the channels with --montage."
                )
            self._seen.update(own)
            self.rates_hz.add(recording.rate_hz)
            labelled.append(replace(run, classes=tuple(classes.items())))
        return tuple(labelled)

    def _classes(self, run: Run, recording: Recording) -> dict[str, str]:
        labels = {event.label for event in recording.events}
        self._labels.update(sorted(labels)[: _LABELS_SHOWN + 1])
        task = physionet.task_of(run.source)
        typed = self._typed or (task and task.events)
        if not typed:
            bare = {label: label.removeprefix("Stimulus/").lower() for label in sorted(labels)}
            return {
                label: name for label, name in bare.items() if self._wanted.label.fullmatch(name)
            }
        classes: dict[str, str] = {}
        for text, name in typed.items():
            for label in (
                find_labels(text, labels, recording.name) if self._wanted.accepts(name) else ()
            ):
                self._unfound.discard(text)
                if classes.setdefault(label, name) != name:
                    raise MubridgeError(f"--events gives {label} two classes. Give it one.")
        return classes

    def check(self, notes: list[str]) -> None:
        if self._unfound or not self.rates_hz:
            lacking = (
                f"event {some(sorted(self._unfound))}" if self._unfound else "cue that this knows"
            )
            raise MubridgeError(
                f"No recording has the {lacking}. Their events are "
                f"{some(sorted(self._labels), _LABELS_SHOWN) or 'none'}. Give --events like "
                f"{self._wanted.example}."
            )
        if self._uncued:
            notes.append(f"Left out, since they have no cue: {some(self._uncued)}.")
        seen = sorted(self._seen)
        if partial := sorted({*seen} - {*electrodes.shared(seen, self.channels)}):
            notes.append(f"Left out, since some recordings lack them: {some(partial)}.")
