"""ICA, Coiflet-5 denoising, CSP and LDA on imagery of the left and right hand."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy.signal import iirnotch, resample_poly, sosfiltfilt
from sklearn.metrics import confusion_matrix

from mubridge import electrodes
from mubridge.errors import MubridgeError
from mubridge.front_end.resampler import MAINS_HZ
from mubridge_host.analysis import physionet, signals
from mubridge_host.analysis.people import Cohort, Person, Wanted, some
from mubridge_host.analysis.preparing import FEWEST_TRIALS, Account, UnusablePerson
from mubridge_host.analysis.responses import SIDES
from mubridge_host.analysis.results import Section, Table
from mubridge_host.analysis.rows import Row, with_q
from mubridge_host.cleaning.ica import Ica, fit_filtered, high_pass
from mubridge_host.cleaning.wavelets import denoise
from mubridge_host.studies import csp, ica_wavelet_figures, signal_to_noise
from mubridge_host.studies.csp import CSP_LDA, Csp
from mubridge_host.studies.ica_wavelet_figures import Example
from mubridge_host.studies.scores import EEGNET, Scores, other_data, published_table
from mubridge_host.studies.settings import Settings
from mubridge_host.studies.signal_to_noise import BOTH, CLEANINGS, ICA, NEITHER, WAVELETS
from mubridge_host.studies.simulated.designs import ICA_WAVELET as DESIGN  # noqa: F401
from mubridge_host.studies.trials import Trials, all_labels, by_person, stratified_folds

TITLE = "ICA, wavelet denoising, CSP and LDA"
WANTED = Wanted(
    re.compile("left|right"), (physionet.IMAGINED,), "T1=left,T2=right", SIDES.__contains__
)
RATE_HZ, NETWORK_RATE_HZ = 160, 100
EPOCH_S, WINDOW_S = (-0.5, 3.5), (0.5, 2.5)
FOLDS = 5
_NOTCHES = np.array([np.concatenate(iirnotch(hertz, 20, RATE_HZ)) for hertz in MAINS_HZ])
CSP = Csp(per_end=2)
SINGLY, POOLED = "singly", "pooled"
CSP_SVM, FIXED = "CSP-SVM", "CSP-LDA, Q31"
_METHOD = (
    "The EEG is brought to 160 Hz, high-passed at 1 Hz, notched at 50 and 60 Hz, and cut from "
    "-0.5 to 3.5 s. In each of 5 folds, "
    "ICA is fitted on a person's training epochs alone, and removes eye and heart components. "
    "Coiflet-5 details are soft-thresholded in each epoch. Four CSP filters and LDA then read 8-30 "
    "Hz over 0.5-2.5 s. Singly, each person has a model. Pooled, one model learns from four fifths "
    "of everybody's trials, so it has met each person that it is tested on. The SVM is linear. Q31 "
    "has the filters and weights as a bundle stores them. EEGNet reads the same 8-30 Hz windows."
)


def _without_drift_or_mains(signal: signals.Signal) -> signals.Signal:
    """The wavelets would take mains for white noise, and shrink the rhythms to nothing."""
    notched = sosfiltfilt(_NOTCHES, high_pass(signal.samples, RATE_HZ))
    return replace(signal, samples=notched.astype(np.float32))


@cache
def _band_and_window() -> np.ndarray:
    """Filtering an epoch and cropping it, as one (epoch, window) matrix."""
    first, last = (round((seconds - EPOCH_S[0]) * RATE_HZ) for seconds in WINDOW_S)
    impulses = np.eye(round((EPOCH_S[1] - EPOCH_S[0]) * RATE_HZ))
    return signals.band_pass(impulses, RATE_HZ, *csp.BAND_HZ)[:, first:last].copy()


def _windows(epochs: np.ndarray) -> np.ndarray:
    return (epochs.reshape(-1, epochs.shape[2]) @ _band_and_window()).reshape(*epochs.shape[:2], -1)


@dataclass(frozen=True, eq=False)
class _Found:
    row: Row
    trials: Mapping[str, Trials]  #: by cleaning, and EEGNet's windows
    scores: Mapping[tuple[str, str], np.ndarray]  #: by cleaning and model; positive for right
    example: Example


@dataclass(frozen=True)
class _Work:
    channels: tuple[str, ...]
    settings: Settings

    def __call__(self, person: Person) -> _Found:
        account, parts, names = Account(), [], []
        loaded = signals.load(person.runs, self.channels, RATE_HZ, self.settings.reading)
        for signal in loaded:
            cues = [cue for cue in signal.cues if signal.holds(cue, EPOCH_S)]
            parts.append(_without_drift_or_mains(signal).epochs(cues, EPOCH_S))
            names += [cue.name for cue in cues]
            account.cues += len(signal.cues)
        account.incomplete = account.cues - len(names)
        if min(map(names.count, SIDES)) < FEWEST_TRIALS:
            raise account.too_few(EPOCH_S)
        epochs, labels = np.concatenate(parts), np.array([SIDES.index(name) for name in names])
        folds, eeg = stratified_folds(labels, FOLDS), epochs[:, : len(self.channels)]
        icas = [self._fit_ica(epochs[folds != fold], loaded[0]) for fold in range(FOLDS)]

        plain, denoised = csp.covariances(_windows(eeg)), _windows(denoise(eeg, RATE_HZ))
        matrices = [ica.matrix.astype(np.float32) for ica in icas]
        cleaned = [
            _windows(denoise(matrix @ eeg, RATE_HZ)) if ica.rejected else denoised
            for ica, matrix in zip(icas, matrices, strict=True)
        ]
        versions = {
            NEITHER: [plain],
            ICA: [matrix @ plain @ matrix.T for matrix in matrices],
            WAVELETS: [csp.covariances(denoised)],
            BOTH: list(map(csp.covariances, cleaned)),
        }
        if self.settings.networks:
            versions[EEGNET] = [
                resample_poly(each, NETWORK_RATE_HZ, RATE_HZ, axis=2) for each in cleaned
            ]
        trials = {name: Trials(labels, folds, tuple(own)) for name, own in versions.items()}
        removed = [kind for ica in icas for kind in ica.rejected.values()]
        row = {"person": person.name, "cues": account.cues, "trials": len(labels)}
        row |= {f"{kind}_components": removed.count(kind) / FOLDS for kind in ("eye", "heart")}
        return _Found(
            row,
            {name: own.shelved(self.settings.scratch) for name, own in trials.items()},
            dict(self.classify({name: [own] for name, own in trials.items()})),
            Example.of(person.name, icas[0], eeg[folds == 0], RATE_HZ),
        )

    def _fit_ica(self, epochs: np.ndarray, like: signals.Signal) -> Ica:
        joined = np.hstack(list(epochs))
        leads = signals.artefact_leads(joined, like)
        try:
            return fit_filtered(
                joined[: like.eeg], RATE_HZ, self.channels, **leads, seed=self.settings.seed
            )
        except MubridgeError as error:
            raise UnusablePerson(str(error)) from error

    def classify(
        self, trials: Mapping[str, Sequence[Trials]], pooled: bool = False
    ) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
        for cleaning in CLEANINGS:
            classifiers = {CSP_LDA: csp.lda} | ({CSP_SVM: csp.svm} if cleaning == BOTH else {})
            for model, scores in CSP.scores(trials[cleaning], classifiers).items():
                yield (cleaning, model), scores
        fixed = replace(CSP, fixed=True).scores(trials[BOTH], {FIXED: partial(csp.lda, fixed=True)})
        yield (BOTH, FIXED), fixed[FIXED]
        if self.settings.networks:
            from mubridge_host.studies.networks import Net

            net = Net(NETWORK_RATE_HZ, csp.BAND_HZ, self.settings.seed)
            crowd = self.settings.crowd if pooled else None
            yield (BOTH, EEGNET), net.predictions(trials[EEGNET], crowd, "EEGNet, pooled") - 0.5


def run(cohort: Cohort, settings: Settings, notes: list[str]) -> list[Section]:
    if settings.reference or not settings.ica:
        raise MubridgeError(
            "This study keeps the recording's reference, and reports with and without ICA. Leave "
            "out --reference and --no-ica."
        )
    if len(conditions := sorted({run.condition or "none" for run in cohort.runs})) > 1:
        raise MubridgeError(
            f"This study has one condition, and the recordings have {some(conditions)}. Choose one "
            "with --files."
        )
    work, scores = _Work(cohort.channels, settings), Scores("fitted", "cleaning", "model")
    people: list[Row] = []
    trials: dict[str, list[Trials]] = {}
    singly, example = [], None
    for person, found in settings.crowd.each(work, cohort.people, "Each person", notes):
        people.append(found.row)
        example = example or found.example
        singly.append(found.scores[BOTH, CSP_LDA])
        for setting, own in found.scores.items():
            scores.add((SINGLY, *setting), person.name, found.trials[BOTH].labels, own > 0)
        for name, own in found.trials.items():
            trials.setdefault(name, []).append(own)
    held_out = {SINGLY: np.concatenate(singly)}
    for setting, pooled in work.classify(trials, pooled=True) if len(people) > 1 else ():
        for row, own, mine in zip(
            people, trials[BOTH], by_person(pooled, trials[BOTH]), strict=True
        ):
            scores.add((POOLED, *setting), row["person"], own.labels, mine > 0)
        if setting == (BOTH, CSP_LDA):
            held_out[POOLED] = pooled

    assert example
    labels, noise = all_labels(trials[BOTH]), signal_to_noise.measure(RATE_HZ, settings.seed)
    if not any(map(electrodes.position, cohort.channels)):
        notes.append(
            "The channels have no electrode names, so ICA cannot tell the eyes. Give --montage."
        )
    pictures = ica_wavelet_figures.pictures(
        example, cohort.channels, CSP.fit(trials[BOTH], 0)[1], held_out, labels, EPOCH_S[0]
    )
    caption = "Each person, with the components that ICA removed: the mean over the folds."
    return [
        Section(
            "Beside the study", [published_table(_published(scores, cohort, len(people), noise))]
        ),
        Section(
            "Accuracy", [_METHOD, *scores.parts(), _ablation(scores), _confusion(held_out, labels)]
        ),
        Section("Signal to noise", [signal_to_noise.DEFINITION, Table("snr", noise, "Simulated.")]),
        Section("What it learnt", pictures),
        Section("People", [Table("people", people, caption)]),
    ]


def _ablation(scores: Scores) -> Table:
    steps = ((ICA, NEITHER), (WAVELETS, NEITHER), (BOTH, NEITHER), (BOTH, WAVELETS), (BOTH, ICA))
    rows = [
        {"fitted": fitted, "cleaning": cleaning, "against": other}
        | scores.gain((fitted, cleaning, CSP_LDA), (fitted, other, CSP_LDA))
        for fitted in dict.fromkeys(setting[0] for setting in scores.settings)
        for cleaning, other in steps
    ]
    caption = "What each cleaning adds to CSP-LDA's accuracy or costs it, paired over people."
    return Table("ablation", with_q(rows), caption, is_printed=True)


def _confusion(held_out: Mapping[str, np.ndarray], labels: np.ndarray) -> Table:
    rows = []
    for fitted, scores in held_out.items():
        counts = confusion_matrix(labels, (scores > 0).astype(int))
        for index, side in enumerate(SIDES):
            hits, cued, decoded = counts[index, index], counts[index].sum(), counts[:, index].sum()
            rows.append(
                {
                    "fitted": fitted,
                    "cued": side,
                    "decoded_left": int(counts[index, 0]),
                    "decoded_right": int(counts[index, 1]),
                    "precision_percent": float(100 * hits / (decoded or np.nan)),
                    "recall_percent": float(100 * hits / cued),
                    "f1_percent": float(200 * hits / (cued + decoded)),
                }
            )
    return Table(
        "confusion", rows, "The whole method's confusion matrix, over all held-out trials."
    )


def _published(scores: Scores, cohort: Cohort, people: int, noise: Sequence[Row]) -> list[Row]:
    same = other_data(cohort.is_simulated)
    tasks = {physionet.task_of(run.source) for run in cohort.runs}
    if tasks == {physionet.Task(physionet.IMAGINED, is_one_handed=True)}:
        runs = len(cohort.runs)
        is_whole = (people, runs) == (physionet.PEOPLE, 3 * physionet.PEOPLE)
        same = (
            "yes"
            if is_whole
            else f"in part: {runs} runs of {people} of its {physionet.PEOPLE} people"
        )
    ours = {fitted: scores.mean((fitted, BOTH, CSP_LDA)) for fitted in (POOLED, SINGLY)}
    rows = [
        {"figure": f"accuracy, {fitted} (%)", "ours": f"{mean:.1f}"}
        | {"published": "64.1" + " (the whole data set)" * (fitted == SINGLY), "same_data": same}
        for fitted, mean in ours.items()
        if not np.isnan(mean)
    ]
    change = f"{noise[0]['snr_db']:.1f} to {noise[-1]['snr_db']:.1f}"
    row = {
        "figure": "SNR before and after (dB)",
        "ours": change,
        "published": "9 to 27.4 (not defined)",
    }
    return [*rows, {**row, "same_data": other_data(is_simulated=True)}]
