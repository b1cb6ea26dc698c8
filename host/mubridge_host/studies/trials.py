"""A person's labelled trials and their folds. The values can wait on disk for a pooled model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

import numpy as np
from sklearn.model_selection import StratifiedKFold


@dataclass(frozen=True, eq=False)
class Trials:
    labels: np.ndarray  #: classes, from 0
    folds: np.ndarray  #: in which each trial is tested
    #: (trials, ...). One for all folds or, where cleaning is fitted, one for each.
    versions: tuple[np.ndarray | Path, ...]

    def values(self, fold: int, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        version = self.versions[fold % len(self.versions)]
        return np.array((np.load(version, "r") if isinstance(version, Path) else version)[rows])

    def shelved(self, folder: Path) -> "Trials":
        paths = tuple(folder / f"{uuid4().hex}.npy" for _ in self.versions)
        for fold, path in enumerate(paths):
            np.save(path, self.values(fold))
        return replace(self, versions=paths)


def stratified_folds(labels: np.ndarray, most: int) -> np.ndarray:
    """Each class is cut into blocks, so that neighbouring trials mostly share a fold."""
    folds = np.empty(len(labels), int)
    splitter = StratifiedKFold(min(most, np.bincount(labels).min()))
    for fold, (_, tested) in enumerate(splitter.split(labels, labels)):
        folds[tested] = fold
    return folds


def with_people_held_out(people: Sequence[Trials], most: int) -> list[Trials]:
    count = min(most, len(people))
    return [
        replace(own, folds=np.full(len(own.labels), index * count // len(people)))
        for index, own in enumerate(people)
    ]


def all_folds(people: Iterable[Trials]) -> np.ndarray:
    return np.concatenate([own.folds for own in people])


def all_labels(people: Iterable[Trials]) -> np.ndarray:
    return np.concatenate([own.labels for own in people])


def by_person(values: np.ndarray, people: Sequence[Trials]) -> list[np.ndarray]:
    return np.split(values, np.cumsum([len(own.labels) for own in people[:-1]], dtype=int))
