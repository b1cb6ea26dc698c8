"""`mubridge analyze`."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mubridge_host.analysis import layout, physionet, responses
from mubridge_host.analysis.crowd import Crowd
from mubridge_host.analysis.gathering import gather
from mubridge_host.analysis.movement import Movement
from mubridge_host.analysis.people import Cohort, Sources, Wanted
from mubridge_host.analysis.preparing import Preparation
from mubridge_host.analysis.results import Results, check_folder

TITLE = "Responses to movement"
HAND_CUE = re.compile(r"((passive|voluntary)[ _-])?(left|right)([ _-]hand)?")
_WANTED = Wanted(HAND_CUE, (physionet.EXECUTED, physionet.IMAGINED), "T1=left,T2=right")
_GAZE = (
    "PhysioNet shows its target on the cued side, and people look at it. ICA does not remove all "
    "of that, so the slow wave here, above all Cc-Ci, may be partly the eyes'."
)


def analyze(
    recordings: Sources,
    events: Mapping[Any, str] | None = None,
    *,
    output: str | Path | None = None,
    files: Sequence[str] | None = None,
    participants: str | Path | None = None,
    reference: str | Sequence[str] | None = None,
    ica: bool = True,
    seed: int = 0,
    jobs: int = 1,
    progress: bool = False,
    **reading: Any,
) -> Results:
    """Potentials, rhythms, scalp maps and tests, for one person or a cohort.

    `recordings` is a folder of people, one person's files or MNE `Raw`s, or a dict of those by
    person. The other arguments are `mubridge analyze`'s options.
    """
    crowd = Crowd(jobs, progress)
    if output:
        check_folder(Path(output), TITLE)
    cohort = gather(recordings, _WANTED, events, files, participants, reading)
    notes = list(cohort.notes)
    preparation = prepare_movement(cohort, reference, ica, seed, reading, notes)
    movement, measure = Movement(preparation), partial(responses.measure, preparation)
    for person, found in crowd.each(measure, cohort.people, "Analysing", notes):
        movement.add(person, *found)
    results = Results(TITLE, cohort.is_simulated, notes, movement.sections())
    if output:
        results.save(output)
    return results


def prepare_movement(
    cohort: Cohort,
    reference: str | Sequence[str] | None,
    ica: bool,
    seed: int,
    reading: Mapping[str, Any],
    notes: list[str],
) -> Preparation:
    chosen = layout.for_movement(cohort.channels, reference)
    notes += chosen.notes
    if any(physionet.task_of(run.source) for run in cohort.runs):
        notes.append(_GAZE)
    return Preparation(chosen, responses.RATE_HZ, responses.EPOCH_S, ica, seed, reading)
