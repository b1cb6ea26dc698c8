"""The confound audit of a study's broadband results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from mubridge import electrodes
from mubridge.timing import REACTION_SECONDS
from mubridge_host import audit
from mubridge_host.analysis.results import Section, Table
from mubridge_host.analysis.rows import Row, title_of
from mubridge_host.analysis.signals import Cue, Signal
from mubridge_host.audit import features
from mubridge_host.audit.exposure import Exposure
from mubridge_host.audit.features import BASELINE_STEPS, STEP_SECONDS
from mubridge_host.studies.trials import Trials

PROBES = "probes"  #: as a reader of trials, beside the models
_ALL_SLOW = Exposure(True, "the networks read every channel's slow waves", by_choice=True)
_EXPOSURES = {
    "frontal": _ALL_SLOW,
    "slow_waves": _ALL_SLOW,
    "first_half_second": _ALL_SLOW,
    "muscle": Exposure(True, "the networks read above 20 Hz"),
}
_EARLY_STEPS = round(REACTION_SECONDS / STEP_SECONDS)
_CAPTION = (
    "Each probe is a cross-validated linear classifier that tries the networks' task on a signal "
    f"that is not a motor rhythm: on up to {audit.MOST_TRIALS} trials of all people together, with "
    "a permutation test, and on each person alone. Frontal channels show gaze. Slow waves over "
    "the motor cortex may be gaze, or a response to the cue or to being moved."
)


@dataclass(frozen=True)
class Probes:
    frontal: tuple[str, ...]
    motor: tuple[str, ...]

    @classmethod
    def among(cls, channels: Sequence[str]) -> "Probes":
        motor = electrodes.shared(channels, electrodes.MOTOR_MONTAGE)
        motor = motor or [name for name in channels if not features.is_frontal(name)][:8]
        return cls(tuple(features.nearest_the_eyes(channels)), tuple(motor))

    def read(
        self, recorded: Signal, channels: Sequence[str], cues: Sequence[Cue], seconds: float
    ) -> np.ndarray:
        """(cues, steps, channels): the slow waveform's steps, and last the muscle's log power."""
        rows = [channels.index(name) for name in (*self.frontal, *self.motor)]
        epochs = recorded.only_eeg(rows).epochs(cues, (-BASELINE_STEPS * STEP_SECONDS, seconds))
        epochs[np.ptp(epochs, axis=2) == 0] = np.nan
        step = round(STEP_SECONDS * recorded.rate_hz)
        steps = epochs.reshape(len(cues), len(rows), -1, step).mean(axis=3)
        waves = steps[..., BASELINE_STEPS:] - steps[..., :BASELINE_STEPS].mean(
            axis=2, keepdims=True
        )
        effort = epochs[..., (BASELINE_STEPS + _EARLY_STEPS) * step :].T
        muscle = features.log_muscle_power(effort, recorded.rate_hz, 0.45 * recorded.rate_hz)
        return np.concatenate([waves, muscle.T[..., None]], axis=2).transpose(0, 2, 1)

    def judge(self, values: np.ndarray, labels: np.ndarray) -> Row:
        frontal, motor = np.split(values.astype(float), [len(self.frontal)], axis=2)
        inputs = {
            "frontal": (frontal[:, :-1], self.frontal),
            "slow_waves": (motor[:, :-1], self.motor),
            "first_half_second": (motor[:, :_EARLY_STEPS], self.motor),
            "muscle": (motor[:, -1:], self.motor),
        }
        return audit.judge(inputs, _EXPOSURES, labels.astype(str))

    def section(
        self, tasks: Mapping[tuple[str, ...], Sequence[Trials]], notes: list[str]
    ) -> Section:
        """`tasks` holds each person's features, by what the task is called."""
        rows = [
            row for task, people in tasks.items() for row in self._rows(title_of(*task), people)
        ]
        flagged = list(dict.fromkeys(row["task"] for row in rows if row["flagged"] == "yes"))
        if flagged:
            notes.append(
                f"The audit flags the networks' scores for {'; '.join(flagged)}: they may not come "
                "from the brain's motor rhythms."
            )
        return Section("Confound audit", [Table("audit", rows, _CAPTION, is_printed=True)])

    def _rows(self, task: str, people: Sequence[Trials]) -> list[Row]:
        alone, values, labels = [], [], []
        chance, most = np.random.default_rng(0), max(audit.MOST_TRIALS // len(people), 1)
        for own in people:
            kept = np.sort(chance.permutation(len(own.labels))[: audit.MOST_TRIALS])
            alone.append(self.judge(own.values(0, kept), own.labels[kept])["probes"])
            kept = np.sort(chance.permutation(kept)[:most])
            values.append(own.values(0, kept))
            labels.append(own.labels[kept])
        rows, together = [], self.judge(np.concatenate(values), np.concatenate(labels))
        for key, probe in together["probes"].items():
            found = sum(own[key]["finding"] == "found" for own in alone)
            often = binom.sf(found - 1, len(people), audit.SIGNIFICANCE) <= audit.SIGNIFICANCE
            measured = [own[key]["accuracy"] for own in alone if not own[key]["not_measured"]]
            rows.append(
                {
                    "task": task,
                    "read_from": audit.TITLES[key],
                    "accuracy_percent": probe["accuracy"] and 100 * probe["accuracy"],
                    "chance_percent": probe["chance"] and 100 * probe["chance"],
                    "p": probe["p_value"],
                    "finding": probe["finding"],
                    "alone_percent": 100 * float(np.mean(measured or [np.nan])),
                    "found_alone": f"{found} of {len(people)}",
                    "flagged": "yes" if probe["flagged"] or often else "no",
                }
            )
        return rows
