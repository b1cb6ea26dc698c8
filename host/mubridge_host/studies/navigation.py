"""Imagery of going forward and turning (MI), and the same while the view moves (AOMI)."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from mubridge_host.analysis import layout, physionet
from mubridge_host.analysis.people import Cohort, Person, Wanted
from mubridge_host.analysis.preparing import FEWEST_TRIALS, Account, Preparation
from mubridge_host.analysis.results import Section, Table
from mubridge_host.analysis.rows import Row, people_section, title_of, with_q
from mubridge_host.analysis.signals import Cue, Signal
from mubridge_host.studies import csp, navigation_maps
from mubridge_host.studies.confounds import PROBES, Probes
from mubridge_host.studies.csp import CSP_LDA, Csp
from mubridge_host.studies.navigation_maps import ACTIONS, AOMI, MI, PHASES, WINDOW_S, Maps
from mubridge_host.studies.scores import EEGNET, Scores, other_data, published_table
from mubridge_host.studies.settings import Settings
from mubridge_host.studies.simulated.designs import NAVIGATION as DESIGN  # noqa: F401
from mubridge_host.studies.trials import Trials, stratified_folds

TITLE = "Forward and turning imagery, with action observation"
STANDING = "standing"
_CLASS = re.compile(f"{STANDING}|((?:ao)?mi)?[ _-]?({'|'.join(ACTIONS)})")
WANTED = Wanted(
    re.compile(f"{STANDING}|(ao)?mi-({'|'.join(ACTIONS)})"),
    (physionet.IMAGINED,),
    "1=forward,2=left,3=right",
    _CLASS.fullmatch,
)
RATE_HZ = 200
NETWORK_HZ, NETWORK_STEP = (1.0, 40.0), 2
FOLDS = 5
CSP = Csp(per_end=2)
HIERARCHY, TWO, FOUR = "hierarchy", "2 classes", "4 classes"
#: From the beep: when standing and AOMI start, unless they are marked within a second of that.
STANDING_AT_S, AOMI_AT_S = -3.0, 2.0
_TRIAL_S = (STANDING_AT_S, AOMI_AT_S + WINDOW_S[1])
_METHOD = (
    "Two classes are standing and forward, from the forward trials. Four add left and right, with "
    "the standing of every third trial of each action. The networks read 1-40 Hz at 100 Hz, with "
    "no cleaning. In the hierarchy, EEGNet and ShallowConvNet vote on standing or moving, and then "
    "on which way. CSP-LDA on 8-30 Hz is not in the study: it shows what the rhythms alone give. "
    "There are 5 folds within each person, and a trial's windows share a fold."
)
_CONTROL = (
    "AOMI holds visual motion that is absent when a user starts a movement. Only the MI scores say "
    "anything about control, and they gain from the beep, which standing lacks."
)


def _action(cue: Cue, phase: str = MI) -> str | None:
    found = _CLASS.fullmatch(cue.name)
    return found[2] if found and (found[1] or MI).upper() == phase else None


def _windows(signal: Signal, beeps: Sequence[Cue]) -> list[Cue]:
    """The starts of each trial's standing, MI and AOMI."""

    def marked(marks: np.ndarray, beep: Cue, at_s: float) -> Cue:
        expected = beep.sample + round(at_s * RATE_HZ)
        near = marks[np.abs(marks - expected) <= RATE_HZ]
        return Cue(beep.name, int(near[0]) if len(near) else expected)

    standing = np.array([cue.sample for cue in signal.cues if cue.name == STANDING])
    observing = np.array([cue.sample for cue in signal.cues if _action(cue, AOMI)])
    return [
        cue
        for beep in beeps
        for cue in (marked(standing, beep, STANDING_AT_S), beep, marked(observing, beep, AOMI_AT_S))
    ]


@dataclass(frozen=True, eq=False)
class _Found:
    account: Account
    decibels: Mapping[tuple[str, str], np.ndarray]  #: by condition and action
    #: Labels and predictions, by condition, classes, model and phase.
    predicted: Mapping[tuple[str, ...], tuple[np.ndarray, np.ndarray]]
    probed: Mapping[tuple[str, ...], Trials]  #: by condition, classes and phase


@dataclass(frozen=True)
class _Work:
    preparation: Preparation
    settings: Settings
    probes: Probes

    def __call__(self, person: Person) -> _Found:
        account, powers, predicted, probed = Account(), {}, {}, {}
        actions: dict[str, list[int]] = {}
        values: dict[str, dict[str, list[np.ndarray]]] = {}
        for prepared in self.preparation.days(person, account, _action):
            condition = prepared.run.condition
            spectral, recorded = prepared.spectral, prepared.recorded
            for action in ACTIONS:
                if beeps := [cue for cue in prepared.cues if _action(cue) == action]:
                    epochs = spectral.epochs(_windows(spectral, beeps), WINDOW_S)
                    power = navigation_maps.band_power(epochs, RATE_HZ)
                    powers.setdefault((condition, action), []).append(_by_trial(power))
            if beeps := [
                cue for cue in recorded.cues if _action(cue) and recorded.holds(cue, _TRIAL_S)
            ]:
                actions.setdefault(condition, []).extend(
                    ACTIONS.index(_action(cue)) for cue in beeps
                )
                read = self._read(recorded.only_eeg(), _windows(recorded, beeps))
                for reader, own in read.items():
                    values.setdefault(condition, {}).setdefault(reader, []).append(_by_trial(own))
        decibels = {
            key: navigation_maps.against_standing(np.concatenate(parts))
            for key, parts in powers.items()
            if sum(map(len, parts)) >= FEWEST_TRIALS
        }
        if not decibels:
            raise account.too_few(_TRIAL_S)
        for condition, own in actions.items():
            joined = {
                reader: np.concatenate(parts) for reader, parts in values.pop(condition).items()
            }
            for (classes, phase), trials in _tasks(np.array(own), joined):
                for model, found in self._classify(classes, trials):
                    predicted[condition, classes, model, phase] = trials[CSP_LDA].labels, found
                if PROBES in trials:
                    probed[condition, classes, phase] = trials[PROBES].shelved(
                        self.settings.scratch
                    )
        return _Found(account, decibels, predicted, probed)

    def _read(self, eeg: Signal, starts: Sequence[Cue]) -> dict[str, np.ndarray]:
        values = {CSP_LDA: csp.covariances(eeg.filtered(*csp.BAND_HZ).epochs(starts, WINDOW_S))}
        if self.settings.networks:
            values[EEGNET] = eeg.filtered(*NETWORK_HZ).epochs(starts, WINDOW_S)[..., ::NETWORK_STEP]
            values[PROBES] = self.probes.read(
                eeg, self.preparation.layout.read, starts, WINDOW_S[1]
            )
        return values

    def _classify(
        self, classes: str, trials: Mapping[str, Trials]
    ) -> Iterator[tuple[str, np.ndarray]]:
        if classes == TWO:
            yield CSP_LDA, CSP.predictions([trials[CSP_LDA]])
        if self.settings.networks:
            from mubridge_host.studies.networks import Net

            for model in (EEGNET, HIERARCHY)[: 1 + (classes == FOUR)]:
                form = "hierarchy" if model == HIERARCHY else "streaming"
                net = Net(RATE_HZ // NETWORK_STEP, NETWORK_HZ, self.settings.seed, form)
                yield model, net.predictions([trials[EEGNET]])


def _by_trial(values: np.ndarray) -> np.ndarray:
    return values.reshape(-1, 1 + len(PHASES), *values.shape[1:])


def _tasks(
    actions: np.ndarray, values: Mapping[str, np.ndarray]
) -> Iterator[tuple[tuple[str, str], dict[str, Trials]]]:
    """From each reader's (trials, standing then phases, ...) values."""
    for classes, count in ((TWO, 1), (FOUR, len(ACTIONS))):
        if np.bincount(actions, minlength=count)[:count].min() < FEWEST_TRIALS:
            continue
        chosen = np.flatnonzero(actions < count)
        folds = stratified_folds(actions[chosen], FOLDS)
        # Standing is as common as each action.
        stands = np.zeros(len(chosen), bool)
        stands[np.argsort(actions[chosen], kind="stable")[::count]] = True
        trial = np.sort(np.concatenate([np.flatnonzero(stands), np.arange(len(chosen))]))
        moves = np.diff(trial, append=-1) != 0
        labels = moves * (1 + actions[chosen][trial])
        for index, phase in enumerate(PHASES, 1):
            yield (
                (classes, phase),
                {
                    reader: Trials(labels, folds[trial], (own[chosen[trial], moves * index],))
                    for reader, own in values.items()
                },
            )


def run(cohort: Cohort, settings: Settings, notes: list[str]) -> list[Section]:
    chosen = layout.for_maps(cohort.channels, settings.reference)
    notes += [*chosen.notes, *_remarks(cohort)]
    preparation = Preparation(
        chosen, RATE_HZ, _TRIAL_S, settings.ica, settings.seed, settings.reading
    )
    work, maps = _Work(preparation, settings, Probes.among(chosen.read)), Maps(chosen)
    scores = Scores("group", "condition", "classes", "model", "phase")
    people, probed = [], {}
    for person, found in settings.crowd.each(work, cohort.people, "Each person", notes):
        people.append(found.account.row(person))
        maps.add(person, found.decibels)
        for setting, (labels, predicted) in sorted(
            found.predicted.items(), key=lambda item: item[0][:3]
        ):
            scores.add((person.group, *setting), person.name, labels, predicted)
        for task, trials in found.probed.items():
            probed.setdefault((person.group, *task), []).append(trials)

    sections = [Section("Beside the study", [published_table(list(_published(scores, cohort)))])]
    if scores.settings:
        gains = [
            {"setting": title_of(*setting[:-1]), **scores.gain(setting, (*setting[:-1], MI))}
            for setting in scores.settings
            if setting[-1] == AOMI
        ]
        paired = Table("observation", with_q(gains), "AOMI less MI, paired over people.", True)
        sections.append(Section("Classification", [_METHOD, *scores.parts(), paired]))
    else:
        notes.append(f"Nothing is classified: that takes {FEWEST_TRIALS} forward trials or more.")
    if probed:
        sections.append(work.probes.section(probed, notes))
    method = navigation_maps.METHOD.format(cleaning=preparation.description)
    return [*sections, *maps.sections(), people_section(people, method)]


def _remarks(cohort: Cohort) -> Iterator[str]:
    names = {name for run in cohort.runs for _, name in run.classes}
    if STANDING not in names:
        yield "Standing is not marked, so it is taken to be from 3 s to 1 s before each cue."
    if not any(name.startswith(AOMI.lower()) for name in names):
        yield "AOMI is not marked, so it is taken to be from 2 s to 4 s after each cue."
    yield _CONTROL


def _published(scores: Scores, cohort: Cohort) -> Iterator[Row]:
    for whose in dict.fromkeys(setting[:2] for setting in scores.settings) or [("", "")]:
        for setting, published in (
            ((TWO, EEGNET, MI), "75.4"),
            ((TWO, EEGNET, AOMI), "79.8"),
            ((FOUR, EEGNET, AOMI), "53.3"),
            ((FOUR, HIERARCHY, AOMI), "62.9"),
            ((FOUR, HIERARCHY, MI), "11.8 points below AOMI"),
        ):
            ours = scores.mean((*whose, *setting))
            yield {
                "figure": title_of(*whose, *setting) + " (%)",
                "ours": "not run" if np.isnan(ours) else f"{ours:.1f}",
                "published": published,
                "same_data": other_data(cohort.is_simulated),
            }
