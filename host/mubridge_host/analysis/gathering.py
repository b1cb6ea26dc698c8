"""From a folder or files to a cohort, checked before the long work."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from mne.io import BaseRaw

from mubridge.errors import MubridgeError
from mubridge_host import cohort
from mubridge_host.analysis import physionet
from mubridge_host.analysis.participants import Participant, identity, read_participants
from mubridge_host.analysis.people import (
    EVERYONE,
    SIMULATION_KEY,
    Cohort,
    Person,
    Recordings,
    Run,
    Sources,
    Wanted,
    some,
)
from mubridge_host.analysis.survey import Survey

ONE_PERSON = "one person"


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
    people = _choose_physionet_runs(people, wanted, events, notes)
    if people[0].name == ONE_PERSON and len(people[0].runs) > 1:
        notes.append("All the recordings are taken as one person's, on one day.")
    people = _describe(people, participants, folder)

    found = Survey(wanted, events, reading)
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
            named.setdefault(owner if all(owners) else ONE_PERSON, []).append(source)
    return [
        Person(name, tuple(Run(source, _entity("ses", source)) for source in own))
        for name, own in named.items()
    ]


def _named_owner(source: Path | BaseRaw) -> str:
    if isinstance(source, Path) and physionet.run_number(source):
        return source.name[:4].upper()
    return _entity("sub", source)


def _entity(key: str, source: Path | BaseRaw) -> str:
    return cohort.entity(key, Path(source.name)) if isinstance(source, Path) else ""


def _choose_physionet_runs(
    people: list[Person], wanted: Wanted, events: Mapping[Any, str] | None, notes: list[str]
) -> list[Person]:
    """The same labels mean other movements in its other runs."""
    one_handed = events is None or bool(re.search("left|right", str(events), re.IGNORECASE))

    def is_wanted(run: Run) -> bool:
        return physionet.task_of(run.source) in [
            physionet.Task(each, one_handed) for each in wanted.physionet_conditions
        ]

    runs = [run for person in people for run in person.runs]
    is_physionet = all(physionet.run_number(run.source) for run in runs)
    if not is_physionet or len(set(map(is_wanted, runs))) == 1:
        return people
    numbers = sorted({physionet.run_number(run.source) or 0 for run in runs if is_wanted(run)})
    notes.append(f"Of PhysioNet's runs, this uses {', '.join(map(str, numbers))}.")
    chosen = [replace(each, runs=tuple(filter(is_wanted, each.runs))) for each in people]
    return [person for person in chosen if person.runs]


def _read_table(
    given: str | Path | None, folder: Path | None
) -> tuple[Path | None, dict[str, Participant]]:
    path = Path(given) if given else folder and folder / "participants.tsv"
    rows = read_participants(path) if path and (given or path.is_file()) else {}
    if any(row.group or row.affected or row.conditions for row in rows.values()):
        return path, rows
    if given:
        raise MubridgeError(
            f"{given} gives nobody a group, affected_side or condition. Name its columns so, or "
            "leave out --participants."
        )
    return None, {}  # a BIDS tree's may list only ages


def _describe(people: list[Person], path: str | Path | None, folder: Path | None) -> list[Person]:
    path, rows = _read_table(path, folder)
    if len(rows) == len(people) == 1 and people[0].name == ONE_PERSON:
        people = [replace(people[0], name=next(iter(rows.values())).name)]
    keys = [identity(person.name) for person in people]
    if rows and len(set(keys)) < len(keys):
        alike = [each.name for each, key in zip(people, keys, strict=True) if keys.count(key) > 1]
        raise MubridgeError(f"A table cannot tell {some(alike)} apart. Rename their folders.")
    if rows and (absent := [each.name for each in people if identity(each.name) not in rows]):
        raise MubridgeError(
            f"{path} has no row for {some(absent)}. Add them, or leave them out with --files."
        )
    described, is_mixed = [], len({bool(row.affected) for row in rows.values()}) > 1
    for person in people:
        row = rows.get(identity(person.name), Participant(person.name, "", ""))
        runs = tuple(replace(run, condition=_condition(run, row, folder)) for run in person.runs)
        # A classifier must not pool "affected or unaffected" with "left or right".
        unnamed = ("patients" if row.affected else "others") if is_mixed else EVERYONE
        described.append(Person(person.name, runs, row.group or unnamed, row.affected))
    patients = {person.group for person in described if person.affected}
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
        if not patterns or any(cohort.matches(path, pattern) for pattern in patterns)
    }
    if len(found) != 1:
        raise MubridgeError(
            f"The participants table gives {path} {' and '.join(sorted(found)) or 'no condition'}. "
            "Give each file one, with a pattern such as *run-1* in a column named files; or leave "
            "it out with --files."
        )
    return found.pop()
