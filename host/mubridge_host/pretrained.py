"""The recipes of the shipped models, for PhysioNet's EEG Motor Movement/Imagery Dataset."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mne.io import BaseRaw

from mubridge.bundle import BUILTIN
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.errors import MubridgeError
from mubridge_host.recording import open_raw

#: What each run's events mean. Runs 1 and 2 are pure rest, and only test the policy.
_REST_RUNS = {run: {"T0": "rest"} for run in (1, 2)}
_HAND_RUNS = {run: {"T0": "rest", "T1": "left", "T2": "right"} for run in (3, 4, 7, 8, 11, 12)}
_FEET_RUNS = {run: {"T0": "rest", "T2": "feet"} for run in (5, 6, 9, 10, 13, 14)}
_RING = ("FC1", "FC2", "FC5", "FC6", "CP1", "CP2", "CP5", "CP6")


@dataclass(frozen=True)
class Recipe:
    channels: tuple[str, ...]
    runs: Mapping[int, Mapping[str, str]]

    @property
    def events(self) -> dict[str, str]:
        return {name: name for meanings in self.runs.values() for name in meanings.values()}


RECIPES = {
    "hands-8": Recipe(MOTOR_MONTAGE, _REST_RUNS | _HAND_RUNS),
    "hands-16": Recipe(MOTOR_MONTAGE + _RING, _REST_RUNS | _HAND_RUNS),
    "hands-feet-8": Recipe(MOTOR_MONTAGE, _REST_RUNS | _HAND_RUNS | _FEET_RUNS),
}


def find_recipe(name: str) -> Recipe:
    if recipe := RECIPES.get(name.strip().lower().removeprefix(BUILTIN)):
        return recipe
    raise MubridgeError(f"There is no recipe {name}. The recipes are {', '.join(RECIPES)}.")


def physionet_people(folder: Path, recipe: Recipe) -> dict[str, list[BaseRaw]]:
    """Each person's runs under `folder`, with classes for events. All must have every class."""
    found: dict[str, dict[int, Path]] = {}
    for path in sorted(folder.rglob("*")):
        if named := re.fullmatch(r"(S\d{3})R(\d\d)\.EDF", path.name.upper()):
            found.setdefault(named[1], {})[int(named[2])] = path
    if not found:
        raise MubridgeError(f"There is no file like S001R04.edf under {folder}. Check the folder.")
    people = {}
    for person in sorted(found):
        runs = {run: path for run, path in sorted(found[person].items()) if run in recipe.runs}
        present = {name for run in runs for name in recipe.runs[run].values()}
        if missing := sorted(set(recipe.events) - present):
            logging.getLogger("mubridge").warning("%s has no %s run: left out.", person, missing[0])
            continue
        people[person] = [_relabelled(path, recipe.runs[run]) for run, path in runs.items()]
    return people


def _relabelled(path: Path, meanings: Mapping[str, str]) -> BaseRaw:
    raw = open_raw(path)
    present = set(raw.annotations.description)
    raw.annotations.rename({label: name for label, name in meanings.items() if label in present})
    return raw
