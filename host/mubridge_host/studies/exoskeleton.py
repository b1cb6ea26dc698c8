"""Voluntary and passive hand movement: slow waves, rhythms, and which hand moved."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from mubridge import electrodes
from mubridge_host.analysis import physionet, responses
from mubridge_host.analysis.analyzing import HAND_CUE, prepare_movement
from mubridge_host.analysis.movement import CONTRALATERAL, IPSILATERAL, Movement
from mubridge_host.analysis.people import Cohort, Person, Wanted, some
from mubridge_host.analysis.preparing import FEWEST_TRIALS, Account, Preparation, Prepared
from mubridge_host.analysis.responses import PASSIVE, RATE_HZ, SIDES, Kind, Response, Responses
from mubridge_host.analysis.results import Section
from mubridge_host.analysis.rows import Row, title_of
from mubridge_host.studies import csp
from mubridge_host.studies.confounds import PROBES, Probes
from mubridge_host.studies.csp import CSP_LDA, Csp
from mubridge_host.studies.scores import EEGNET, Scores, other_data, published_table
from mubridge_host.studies.settings import Settings
from mubridge_host.studies.simulated.designs import EXOSKELETON as DESIGN  # noqa: F401
from mubridge_host.studies.trials import Trials, by_person, stratified_folds, with_people_held_out

TITLE = "Voluntary and passive hand movement"
WANTED = Wanted(
    HAND_CUE,
    (physionet.EXECUTED,),
    "'1=voluntary left,2=voluntary right,3=passive left,4=passive right'",
    lambda name: responses.read_class("", name)[1] in SIDES,
)
CSP_CHANNELS = tuple(f"{row}{place}" for row in "FCP" for place in "123456z")
CSP, CSP_S = Csp(per_end=1, normalised=True), (0.0, 2.0)
NETWORK_HZ, NETWORK_S = (0.01, 100.0), (-0.5, 3.0)
FOLDS = 10
WITHIN, ACROSS = "within", "across"
HEALTHY, STROKE, VOLUNTARY = "healthy", "stroke", "voluntary"
_FEWEST_CSP_CHANNELS = 8
_PUBLISHED_PERCENT = {  # CSP-LDA, then EEGNet
    (HEALTHY, VOLUNTARY, WITHIN): ("not given", "58.38 (paradigm not stated)"),
    (HEALTHY, PASSIVE, WITHIN): ("not given", "58.38 (paradigm not stated)"),
    (STROKE, VOLUNTARY, WITHIN): ("81.25", "84.19"),
    (STROKE, PASSIVE, WITHIN): ("67.62", "80.13"),
    (HEALTHY, VOLUNTARY, ACROSS): ("56.28", "64.75"),
    (HEALTHY, PASSIVE, ACROSS): ("58.91", "86.00"),
    (STROKE, VOLUNTARY, ACROSS): ("54.94", "67.81"),
    (STROKE, PASSIVE, ACROSS): ("55.81", "72.63"),
}
_PUBLISHED_UV = {
    (PASSIVE, CONTRALATERAL): "-7.29 ± 4.51",
    (PASSIVE, IPSILATERAL): "-4.33 ± 3.69",
    (VOLUNTARY, CONTRALATERAL): "0.87 ± 11.50",
}
_METHOD = (
    "The classes are the left and right hand or, for a patient, the affected and unaffected. The "
    "EEG is band-passed and nothing else: not cleaned, re-referenced or mirrored. CSP-LDA reads "
    "8-30 Hz over 0-2 s, with 2 filters and normalised log power. EEGNet reads 0.01-100 Hz from "
    "-0.5 to 3 s, less the mean before the cue. There are 10 folds within each person, and 10 "
    "across people, or as many as there are people or trials of a class."
)
_PASSIVE_WARNING = (
    "A passive model detects that the hand was moved. In a closed loop it would trigger itself, so "
    "it cannot replace one that is trained on attempts."
)


@dataclass(frozen=True, eq=False)
class _Found:
    account: Account
    responses: Mapping[Kind, Response]
    trials: Mapping[str, Mapping[str, Trials]]  #: by condition, then by who reads them
    predicted: Mapping[tuple[str, str], np.ndarray]  #: by condition and model


@dataclass(frozen=True)
class _Work:
    preparation: Preparation
    settings: Settings
    csp_channels: tuple[str, ...]
    network_channels: tuple[str, ...]
    probes: Probes

    def __call__(self, person: Person) -> _Found:
        account, own = Account(), Responses(person, self.preparation.layout)
        gathered: dict[str, _Gathered] = {}
        for prepared in self.preparation.days(person, account):
            own.add(prepared)
            self._gather(person, prepared, gathered)
        measured, trials, predicted = own.finish(account), {}, {}
        for condition, each in gathered.items():
            labels = np.array(each.labels)
            if np.bincount(labels, minlength=2).min() < FEWEST_TRIALS:
                continue
            folds, trials[condition] = stratified_folds(labels, FOLDS), {}
            for reader, parts in each.values.items():
                whole = Trials(labels, folds, (np.concatenate(parts),))
                parts.clear()
                if reader != PROBES:
                    predicted[condition, reader] = self.model(reader).predictions([whole])
                trials[condition][reader] = whole.shelved(self.settings.scratch)
        return _Found(account, measured, trials, predicted)

    def model(self, name: str) -> Any:
        if name == CSP_LDA:
            return CSP
        from mubridge_host.studies.networks import Net

        return Net(RATE_HZ, NETWORK_HZ, self.settings.seed, "cue-locked")

    def _gather(self, person: Person, prepared: Prepared, gathered: dict[str, "_Gathered"]) -> None:
        recorded, read = prepared.recorded, self.preparation.layout.read
        cues = [cue for cue in recorded.cues if recorded.holds(cue, NETWORK_S)]
        if not cues:
            return
        rhythms = recorded.only_eeg([read.index(name) for name in self.csp_channels])
        values = {CSP_LDA: csp.covariances(rhythms.filtered(*csp.BAND_HZ).epochs(cues, CSP_S))}
        if self.settings.networks:
            wide = recorded.only_eeg([read.index(name) for name in self.network_channels])
            windows = wide.filtered(*NETWORK_HZ).epochs(cues, NETWORK_S)
            windows -= windows[..., : round(-NETWORK_S[0] * RATE_HZ)].mean(axis=2, keepdims=True)
            values |= {
                EEGNET: windows,
                PROBES: self.probes.read(recorded, read, cues, NETWORK_S[1]),
            }
        conditions, sides = np.array(
            [responses.read_class(prepared.run.condition, c.name) for c in cues]
        ).T
        for condition in dict.fromkeys(conditions.tolist()):
            each, chosen = gathered.setdefault(condition, _Gathered()), conditions == condition
            each.labels += (sides[chosen] != (person.affected or SIDES[0])).astype(int).tolist()
            for reader, own in values.items():
                each.values.setdefault(reader, []).append(own[chosen])


@dataclass
class _Gathered:
    labels: list[int] = field(default_factory=list)
    values: dict[str, list[np.ndarray]] = field(default_factory=dict)


def run(cohort: Cohort, settings: Settings, notes: list[str]) -> list[Section]:
    preparation = prepare_movement(
        cohort, settings.reference, settings.ica, settings.seed, settings.reading, notes
    )
    channels = tuple(electrodes.shared(preparation.layout.read, cohort.channels))
    work = _Work(
        preparation, settings, _csp_channels(channels, notes), channels, Probes.among(channels)
    )
    movement, scores = Movement(preparation), Scores("group", "condition", "folds", "model")
    tasks: dict[tuple[str, str], dict[Person, Mapping[str, Trials]]] = {}
    for person, found in settings.crowd.each(work, cohort.people, "Each person", notes):
        movement.add(person, found.account, found.responses)
        for (condition, model), predicted in found.predicted.items():
            own = found.trials[condition]
            scores.add(
                (person.group, condition, WITHIN, model), person.name, own[model].labels, predicted
            )
            tasks.setdefault((person.group, condition), {})[person] = own
    for task, people in tasks.items():
        if len(people) > 1:
            _across(task, people, work, scores)
    notes += _remarks(cohort, movement.tests(), tasks)

    published = [*_slow_waves(movement.tests(), cohort), *_accuracies(scores, cohort)]
    sections = [Section("Beside the study", [published_table(published)])]
    if tasks:
        sections.append(Section("Which hand moved", [_METHOD, *scores.parts()]))
    if tasks and settings.networks:
        probed = {task: [own[PROBES] for own in people.values()] for task, people in tasks.items()}
        sections.append(work.probes.section(probed, notes))
    return sections + movement.sections()


def _across(
    task: tuple[str, str],
    people: Mapping[Person, Mapping[str, Trials]],
    work: _Work,
    scores: Scores,
) -> None:
    for model in (CSP_LDA, EEGNET)[: 1 + work.settings.networks]:
        trials = with_people_held_out([own[model] for own in people.values()], FOLDS)
        predict = work.model(model).predictions
        if model == EEGNET:
            predict = partial(
                predict, crowd=work.settings.crowd, text=title_of("Across people", *task)
            )
        for person, own, predicted in zip(
            people, trials, by_person(predict(trials), trials), strict=True
        ):
            scores.add((*task, ACROSS, model), person.name, own.labels, predicted)


def _csp_channels(channels: Sequence[str], notes: list[str]) -> tuple[str, ...]:
    present = electrodes.shared(channels, CSP_CHANNELS)
    if len(present) < _FEWEST_CSP_CHANNELS:
        notes.append(
            f"Only {len(present)} of the study's 21 channels for CSP are here, so it reads all."
        )
        return tuple(channels)
    if absent := [name for name in CSP_CHANNELS if name not in present]:
        notes.append(f"CSP does without {some(absent)}, which were not recorded.")
    return tuple(present)


def _paradigm(condition: str) -> str:
    return PASSIVE if responses.is_passive(condition) else VOLUNTARY


def _remarks(
    cohort: Cohort, tests: Sequence[Row], tasks: Mapping[tuple[str, str], Mapping[Person, object]]
) -> Iterator[str]:
    conditions = sorted({row["condition"] for row in tests})
    if others := [each for each in conditions if _paradigm(each) not in each]:
        named = some([each or "unnamed" for each in others])
        yield f"The trials of this condition stand for the study's voluntary arm: {named}."
    if any(physionet.task_of(run.source) for run in cohort.runs):
        yield "PhysioNet's movements last 4 s and not 2, so the regions 'after' lie within them."
    if min(cohort.rates_hz) < RATE_HZ:
        lowest = min(cohort.rates_hz)
        yield f"EEG at {lowest:g} Hz holds nothing above {lowest / 2:g} Hz; the study reads to 100."
    yield (
        _PASSIVE_WARNING
        if PASSIVE in map(_paradigm, conditions)
        else "There are no passive trials."
    )
    classified = {person.name for people in tasks.values() for person in people}
    if lacking := [person.name for person in cohort.people if person.name not in classified]:
        yield f"Not classified, for want of {FEWEST_TRIALS} trials of each hand: {some(lacking)}."
    if any(len({person.affected for person in people}) > 1 for people in tasks.values()):
        yield (
            "Patients differ in their affected side, and the study does not mirror trials for "
            "classification. That lowers the scores across people."
        )


def _slow_waves(tests: Sequence[Row], cohort: Cohort) -> Iterator[Row]:
    for row in tests:
        published = _PUBLISHED_UV.get((_paradigm(row["condition"]), row["site"]))
        is_wave = row["measure"] == responses.SLOW_WAVE and row["movement"] == responses.BOTH_HANDS
        if published and is_wave:
            wave = f"slow wave at {row['site']} (µV)"
            yield {
                "figure": title_of(row["group"], row["condition"], wave),
                "ours": f"{row['mean']:.2f} ± {row['sd']:.2f} ({row['n']})",
                "published": published,
                "published_for": f"{HEALTHY}, {_paradigm(row['condition'])}",
                "same_data": other_data(cohort.is_simulated),
            }


def _accuracies(scores: Scores, cohort: Cohort) -> Iterator[Row]:
    patients = {person.group for person in cohort.people if person.affected}
    for setting in sorted(scores.settings):
        group, condition, folds, model = setting
        like = STROKE if group in patients or STROKE in group else HEALTHY, _paradigm(condition)
        yield {
            "figure": title_of(group, condition, folds, f"{model} (%)"),
            "ours": f"{scores.mean(setting):.1f}",
            "published": _PUBLISHED_PERCENT[(*like, folds)][model == EEGNET],
            "published_for": ", ".join(like),
            "same_data": other_data(cohort.is_simulated),
        }
