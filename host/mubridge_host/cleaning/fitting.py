"""`train`'s re-referencing, interpolation and ICA, fitted into one matrix for a bundle."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mubridge import electrodes
from mubridge.cleaning import Cleaning
from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge_host.cleaning import bad_channels, excerpts
from mubridge_host.cleaning.artefacts import is_by_the_eyes
from mubridge_host.cleaning.excerpts import Excerpt
from mubridge_host.cleaning.ica import fit_filtered
from mubridge_host.cleaning.reference import AVERAGE, reference_matrix, reference_names
from mubridge_host.recording import Recording
from mubridge_host.windows import RATE_HZ

MARKED = "marked bad"
# Each electrode that a bundle reads must stay on, so a spline takes only the nearest.
NEIGHBOURS = 8

#: A recording, and when a stretch of it starts and ends.
Stretch = tuple[Recording, float, float]


@dataclass(frozen=True)
class Steps:
    reference: str | Sequence[str] | None = None
    interpolate: bool = False
    ica: bool = False
    seed: int = 0


class Cleaner:
    """Cleans `channels`, with the help of the `offered` electrodes."""

    def __init__(
        self,
        recordings: Sequence[Recording],
        channels: Sequence[str],
        offered: Sequence[str],
        steps: Steps,
    ) -> None:
        self._steps = steps
        named = [] if steps.reference is None else reference_names(steps.reference)
        self._average = named is None
        for recording in recordings:
            electrodes.pick(named or [], recording.channels, recording.name)
        self._pool = _joined(channels, named or [], offered)
        self._reference = [self._pool[i] for i in electrodes.pick(named or [], self._pool, "")]
        #: A lone reference is zero afterwards, so the model does without it.
        self.channels = tuple(name for name in channels if [name] != self._reference)
        if not self.channels or (self._average and len(self._pool) < 2):
            raise MubridgeError(
                f"{channels[0]} would be its own reference, which leaves no signal. Give more "
                "--channels, or another --reference."
            )
        self._needed = _joined(self.channels, self._reference)
        if not (self._average or steps.interpolate or steps.ica):
            self._pool, self._excerpts = self._needed, []
        else:
            self._excerpts = excerpts.read_excerpts(recordings, self._pool)
        marked = [name for recording in recordings for name in recording.bad_channels]
        self._marked = dict.fromkeys(electrodes.shared(self._pool, marked), MARKED)

    def fit(
        self, hidden: Sequence[Stretch] = (), within: Sequence[Recording] | None = None
    ) -> tuple[Cleaning | None, dict[str, Any]]:
        """The cleaning, or None if nothing is to change, and a record of what was done.

        It sees no sample of the `hidden` stretches, nor of recordings that are not `within`.
        """
        allowed = [
            each
            for each in self._excerpts
            if (within is None or each.recording in within) and not _touches(each, hidden)
        ]
        bad = self._find_bad(allowed)
        rebuilt = [name for name in self._needed if name in bad and self._steps.interpolate]
        kept = [name for name in self._pool if name in self._needed or name not in bad]
        record: dict[str, Any] = {}
        if self._average or self._steps.ica:
            record["left_out"] = {name: bad[name] for name in bad if name not in kept}

        matrix = np.eye(len(kept))
        good = [index for index, name in enumerate(kept) if name not in bad]
        if self._steps.ica:
            names = [kept[index] for index in good]
            matrix[np.ix_(good, good)], record["ica"] = self._ica(allowed, names)
        if self._steps.interpolate:
            record["interpolated"] = {name: bad[name] for name in rebuilt}
            matrix = _interpolation(kept, rebuilt) @ matrix
        if self._steps.reference is not None:
            record["reference"] = AVERAGE if self._average else self._reference
            averaged = self._reference or [kept[index] for index in good] or kept
            matrix = reference_matrix(kept, averaged) @ matrix

        matrix = matrix[[kept.index(name) for name in self.channels]]
        read = np.flatnonzero(matrix.any(axis=0))
        recorded, matrix = tuple(kept[index] for index in read), matrix[:, read]
        if recorded == self.channels and (matrix == np.eye(len(read))).all():
            return None, record
        return Cleaning(recorded, self.channels, FixedPoint.quantise(matrix.T)), record

    def _find_bad(self, allowed: Sequence[Excerpt]) -> dict[str, str]:
        if not allowed:
            return self._marked
        seconds = np.concatenate([np.split(each.eeg, excerpts.SECONDS, axis=1) for each in allowed])
        broken = np.concatenate([each.broken for each in allowed])
        return self._marked | bad_channels.judge(broken, seconds, RATE_HZ, self._pool)

    def _ica(
        self, allowed: Sequence[Excerpt], names: Sequence[str]
    ) -> tuple[np.ndarray, dict[str, Any]]:
        rows = [self._pool.index(name) for name in names]
        whole = [each for each in allowed if not each.broken[:, rows].any()]
        if len(whole) < 3 or len(names) < 2:
            raise MubridgeError(
                f"--ica needs two good channels, and in each fold three unbroken stretches of "
                f"{excerpts.SECONDS} s; there are {len(names)} and {len(whole)}. Record more, "
                "mend the contacts, or train without it."
            )
        eeg, eog, ecg = map(
            np.hstack, zip(*((e.eeg[rows], e.eog, e.ecg) for e in whole), strict=True)
        )
        ica = fit_filtered(eeg, RATE_HZ, names, eog, ecg, seed=self._steps.seed)
        return ica.matrix, {
            "components": len(ica.unmixing),
            "removed": dict(Counter(ica.rejected.values())),
            "sees_eyes": bool(len(eog)) or any(map(is_by_the_eyes, names)),
        }


def _joined(*groups: Sequence[str]) -> list[str]:
    """Each electrode once, as it was first spelt."""
    names: list[str] = []
    for group in groups:
        known = electrodes.shared(group, names)
        names += [name for name in group if name not in known]
    return names


def _touches(excerpt: Excerpt, stretches: Sequence[Stretch]) -> bool:
    return any(
        recording is excerpt.recording and start_s - excerpts.SECONDS < excerpt.start_s < end_s
        for recording, start_s, end_s in stretches
    )


def _interpolation(channels: Sequence[str], bad: Sequence[str]) -> np.ndarray:
    bad_channels.check_interpolable(channels, bad)
    places = {name: electrodes.position(name) or (math.inf, 0) for name in channels}
    good = [name for name in channels if name not in bad and bad_channels.has_place(name)]
    matrix = np.eye(len(channels))
    for name in bad:
        near = good
        if electrodes.position(name):
            near = sorted(good, key=lambda other: math.dist(places[name], places[other]))
            near = near[:NEIGHBOURS]
        columns = [channels.index(each) for each in (name, *near)]
        matrix[columns[0], columns] = bad_channels.interpolation_matrix([name, *near], [name])[0]
    return matrix
