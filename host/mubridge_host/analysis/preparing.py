"""One day's cleaning for the analyses, as one matrix. Classifiers never use it."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np

from mubridge.errors import MubridgeError
from mubridge_host.analysis import signals
from mubridge_host.analysis.layout import Layout
from mubridge_host.analysis.people import Person, Run
from mubridge_host.analysis.signals import Cue, Signal, Span
from mubridge_host.cleaning.bad_channels import find_bad_channels, interpolation_matrix
from mubridge_host.cleaning.ica import fit_ica
from mubridge_host.cleaning.reference import reference_matrix

SPECTRA_HZ = (0.5, 40.0)
OUTLIER_RATIO = 3.0
FEWEST_TRIALS = 5


class UnusablePerson(MubridgeError):
    """Their EEG, and not the request, is at fault, so the others' analysis goes on."""


@dataclass
class Account:
    """What was done to one person's recordings."""

    cues: int = 0
    incomplete: int = 0
    outliers: int = 0
    interpolated: dict[str, str] = field(default_factory=dict)
    removed: Counter[str] = field(default_factory=Counter)

    def too_few(self, whole_s: Span) -> UnusablePerson:
        return UnusablePerson(
            f"There are fewer than {FEWEST_TRIALS} usable trials of a kind. Of {self.cues} cues, "
            f"{self.incomplete} lack unbroken EEG from {-whole_s[0]:g} s before to "
            f"{whole_s[1]:g} s after."
        )

    def row(self, person: Person) -> dict[str, Any]:
        return {
            "person": person.name,
            "group": person.group,
            "affected_side": person.affected,
            "recordings": len(person.runs),
            "cues": self.cues,
            "incomplete": self.incomplete,
            "outliers": self.outliers,
            "interpolated": ", ".join(f"{k} ({why})" for k, why in self.interpolated.items()),
            "eye_components": self.removed["eye"],
            "heart_components": self.removed["heart"],
        }


@dataclass(frozen=True, eq=False)
class Prepared:
    run: Run
    recorded: Signal
    matrix: np.ndarray  #: (shown channels, read channels)
    spectral: Signal  #: the shown channels, cleaned and band-passed for spectra
    cues: list[Cue]  #: those that are whole, and no outliers


@dataclass(frozen=True)
class Preparation:
    layout: Layout
    rate_hz: float
    whole_s: Span  #: around a cue, what must have been recorded
    ica: bool
    seed: int
    reading: Mapping[str, Any]

    @property
    def description(self) -> str:
        """For a report's method."""
        names = self.layout.reference
        reference = f"the average of {len(names)} electrodes" if names[2:] else " and ".join(names)
        reference = reference or "the recording's own"
        ica = " ICA then removes eye and heart components." * self.ica
        return f"Bad channels are interpolated, and the reference is {reference}.{ica}"

    def days(
        self, person: Person, account: Account, is_trial: Callable[[Cue], object] = bool
    ) -> Iterator[Prepared]:
        """A cap sits differently each day, so each has its own bad channels and components."""
        for _, day in groupby(sorted(person.runs, key=attrgetter("day")), attrgetter("day")):
            runs = list(day)
            recorded = signals.load(runs, self.layout.read, self.rate_hz, self.reading)
            spectral = [signal.filtered(*SPECTRA_HZ) for signal in recorded]
            try:
                matrix = self._matrix(recorded, spectral, account)
            except MubridgeError as error:
                raise UnusablePerson(str(error)) from error
            spectral = [signal.mixed(matrix) for signal in spectral]
            cues = self._choose(spectral, account, is_trial)
            yield from map(Prepared, runs, recorded, [matrix] * len(runs), spectral, cues)

    def _matrix(
        self, recorded: Sequence[Signal], spectral: Sequence[Signal], account: Account
    ) -> np.ndarray:
        channels, first = self.layout.read, recorded[0]
        bad = {name: "marked or absent" for signal in recorded for name in signal.marked_bad}
        for signal in recorded:
            bad = find_bad_channels(signal.samples[: signal.eeg], self.rate_hz, channels) | bad
        account.interpolated |= bad
        matrix = interpolation_matrix(channels, bad)
        if self.layout.reference:
            matrix = reference_matrix(channels, self.layout.reference) @ matrix
        if self.ica:
            joined = np.hstack([signal.samples[:, ~signal.unusable] for signal in spectral])
            eeg = matrix.astype(np.float32) @ joined[: first.eeg]
            leads = signals.artefact_leads(joined, first)
            ica = fit_ica(eeg, self.rate_hz, channels, **leads, seed=self.seed)
            account.removed.update(ica.rejected.values())
            matrix = ica.matrix @ matrix
        return matrix[[channels.index(name) for name in self.layout.shown]]

    def _choose(
        self, spectral: Sequence[Signal], account: Account, is_trial: Callable[[Cue], object]
    ) -> list[list[Cue]]:
        ranges = [
            {
                cue: np.ptp(signal.samples[:, signal.span(cue, self.whole_s)], axis=1).max()
                for cue in filter(is_trial, signal.cues)
                if signal.holds(cue, self.whole_s)
            }
            for signal in spectral
        ]
        every = [value for own in ranges for value in own.values()]
        limit = OUTLIER_RATIO * np.median(every) if every else 0
        kept = [[cue for cue, value in own.items() if value <= limit] for own in ranges]
        given = sum(bool(is_trial(cue)) for signal in spectral for cue in signal.cues)
        account.cues += given
        account.incomplete += given - len(every)
        account.outliers += len(every) - sum(map(len, kept))
        return kept
