"""Whose recordings a folder holds, and from which days."""

import logging
import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from mubridge.errors import MubridgeError
from mubridge_host.readers import FORMATS, SUFFIXES, format_of, is_recording, stem_of

#: Person, then day, then files, each in natural order. Without days there is one, named "".
People = dict[str, dict[str, list[Path]]]

_BIDS_COPIES = ("derivatives", "sourcedata")
_BIDS_OTHERS = ("code", "phenotype", "stimuli")
_DAY_FOLDER = re.compile(r"(day|ses|session|visit)[-_ ]?\d+|\d{4}-\d\d-\d\d", re.IGNORECASE)


def find_people(folder: str | Path, patterns: Sequence[str] | None = None) -> People:
    """Read a BIDS tree, or `PERSON/FILE`, or `PERSON/DAY/FILE`, or one person's own files.

    A pattern is a glob, in any letter case, for a file's name or for its path inside `folder`.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise MubridgeError(f"There is no folder {folder}. Give one with a subfolder a person.")
    found = sorted((path.relative_to(folder) for path in _walk(folder)), key=_natural)
    if not found:
        raise MubridgeError(
            f"There is no recording in {folder}. Give a folder with {', '.join(SUFFIXES)} files."
        )
    paths = [path for path in found if not patterns or any(matches(path, p) for p in patterns)]
    for pattern in patterns or ():
        if not any(matches(path, pattern) for path in paths):
            raise MubridgeError(
                f"No recording in {folder} matches {pattern}. Correct --files: the names are "
                f"like {found[0].as_posix()}."
            )

    people: People = {}
    for path, person in zip(paths, _owners(folder, paths), strict=True):
        day = entity("ses", path)
        if not day and len(path.parts) > 2 and not entity("sub", path):
            day = path.parts[1]
        people.setdefault(person, {}).setdefault(day, []).append(folder / path)
    for person, days in people.items():
        if "" in days and len(days) > 1:
            raise MubridgeError(
                f"{days[''][0]} belongs to no day, though {person}'s other recordings do. Move it "
                "to its day's folder, or leave it out with --files."
            )
    return {
        person: {day: people[person][day] for day in sorted(people[person], key=_natural)}
        for person in sorted(people, key=_natural)
    }


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link back up the tree
        return
    files, is_bids = [], (folder / "dataset_description.json").exists()
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name in _BIDS_COPIES + _BIDS_OTHERS * is_bids:
            continue
        if path.is_dir():
            yield from _walk(path, (*above, real))
        elif is_recording(path):
            files.append(path)
    yield from _without_copies(files)


def _without_copies(files: list[Path]) -> list[Path]:
    """One recording in two formats would be tested on after being trained on."""
    if any(path.name.startswith("OpenBCI-RAW") for path in files):  # the GUI saves both
        files = [path for path in files if not path.name.startswith("BrainFlow-RAW")]
    ranks = {path: FORMATS.index(format_of(path)) for path in files}
    best = {stem_of(path.name): ranks[path] for path in sorted(files, key=ranks.__getitem__)[::-1]}
    return [path for path in files if ranks[path] == best[stem_of(path.name)]]


def _natural(name: str | Path) -> tuple[list[str | int], str]:
    """Sorts day2 before day10."""
    pieces = re.split(r"(\d+)", str(name).casefold())
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], str(name)


def matches(path: Path, pattern: str) -> bool:
    return any(fnmatchcase(text.lower(), pattern.lower()) for text in (path.name, path.as_posix()))


def entity(key: str, path: Path) -> str:
    """BIDS's `sub-01` or `ses-2`, from a file's folders and its name."""
    values = sorted(set(re.findall(rf"(?:^|[/_])({key}-[^/_.]+)", path.as_posix())))
    if len(values) > 1:
        raise MubridgeError(f"{path} names both {' and '.join(values)}. Rename or move it.")
    return values[0] if values else ""


def _owners(folder: Path, paths: Sequence[Path]) -> list[str]:
    subjects = [entity("sub", path) for path in paths]
    owners = subjects if any(subjects) else [p.parts[0] if p.parent.name else "" for p in paths]
    if not any(owners):
        person = Path(os.path.abspath(folder)).name
        logging.getLogger("mubridge").warning(
            "%s has no subfolders of recordings, so all are taken as one person's.", folder
        )
        return [person] * len(paths)
    if not all(owners):
        raise MubridgeError(
            f"Nothing says whose {folder / paths[owners.index('')]} is, while others are "
            f"{max(owners)}'s. Move it to its person's folder, or leave it out with --files."
        )
    if all(map(_DAY_FOLDER.fullmatch, owners)):
        raise MubridgeError(
            f"The subfolders of {folder}, such as {owners[0]}, are named like days, but each would "
            "count as a person. Give the folder above, arranged as PERSON/DAY/FILE."
        )
    return owners
