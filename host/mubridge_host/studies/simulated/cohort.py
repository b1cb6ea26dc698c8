"""Writes a simulated cohort as files, so that it is read as a real one is."""

import json
from dataclasses import replace
from pathlib import Path

import mne
import numpy as np

from mubridge.errors import MubridgeError
from mubridge_host.analysis.people import SIMULATION_KEY
from mubridge_host.studies.simulated.designs import SIDES, Design, Trial
from mubridge_host.studies.simulated.head import CHANNELS, SimulatedHead

MOST_PEOPLE, MOST_EFFECT = 1000, 3
_MARGIN_S, _JITTER_S = 8.0, 0.5
_PATIENT_EVERY = 3


def write_cohort(
    design: Design, folder: Path, people: int | None, effect: float, seed: int
) -> None:
    people = design.people if people is None else people
    if not (1 <= people <= MOST_PEOPLE and 0 <= effect <= MOST_EFFECT):
        raise MubridgeError(
            f"A simulation has 1 to {MOST_PEOPLE} people, and an effect of 0 to {MOST_EFFECT}."
        )
    if folder.exists() and any(folder.iterdir()):
        raise MubridgeError(f"{folder} is not empty. Give a new folder for a simulated cohort.")
    folder.mkdir(exist_ok=True)
    times = "" if effect == 1 else f", all times {effect:g}"
    planted = f"Planted{times}: {design.planted}." if effect else "No effect is planted."
    (folder / "dataset_description.json").write_text(json.dumps({SIMULATION_KEY: planted}))

    rows = ["participant_id\tgroup\taffected_side"]
    for number in range(1, people + 1):
        name, chance = f"sub-{number:02d}", np.random.default_rng([seed, number])
        is_patient = design.has_patients and number % _PATIENT_EVERY == 0
        affected = SIDES[1] if is_patient else ""
        rows.append(f"{name}\t{'stroke' if affected else 'healthy'}\t{affected or 'n/a'}")
        (folder / name / "eeg").mkdir(parents=True)
        head = SimulatedHead(chance, design.rate_hz)
        for task in design.tasks:
            trials = list(design.trials(chance, affected, task)) * design.repeats
            raw = _record(
                design, head, [trials[i] for i in chance.permutation(len(trials))], effect, chance
            )
            raw.save(folder / name / "eeg" / f"{name}_task-{task}_eeg.fif", verbose="error")
    (folder / "participants.tsv").write_text("\n".join(rows) + "\n")


def _record(
    design: Design,
    head: SimulatedHead,
    trials: list[Trial],
    effect: float,
    chance: np.random.Generator,
) -> mne.io.RawArray:
    onsets_s = _MARGIN_S + np.cumsum(design.period_s + chance.uniform(0, _JITTER_S, len(trials)))
    onsets_s = np.round((onsets_s - design.period_s) * design.rate_hz) / design.rate_hz
    markers, changes = [], []
    for at_s, (own_markers, own_changes) in zip(onsets_s, trials, strict=True):
        markers += [(at_s + each.onset_s, each.duration_s, each.label) for each in own_markers]
        changes += [
            replace(
                each, start_s=at_s + each.start_s, end_s=at_s + each.end_s, size=effect * each.size
            )
            for each in own_changes
        ]
    length = round((onsets_s[-1] + _MARGIN_S) * design.rate_hz)
    volts = 1e-6 * (head.brain(length, changes) + head.artefacts(length))
    raw = mne.io.RawArray(
        volts, mne.create_info(list(CHANNELS), design.rate_hz, "eeg"), verbose="error"
    )
    return raw.set_annotations(mne.Annotations(*zip(*markers, strict=True)))
