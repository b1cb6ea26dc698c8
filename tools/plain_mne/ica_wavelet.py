"""`mubridge study ica-wavelet` on PhysioNet's imagery runs or a simulated cohort, in plain MNE."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import mne
import numpy as np
import pywt
from scipy.signal import iirnotch, sosfiltfilt
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from plain_mne import steps
from plain_mne.steps import BUTTERWORTH, Row

RATE_HZ, FOLDS, SIDES = 160, 5, ("left", "right")
NEITHER, ICA, WAVELETS, BOTH = "none", "ICA", "wavelets", "ICA + wavelets"
LDA = "CSP-LDA"


@dataclass(frozen=True)
class Trials:
    labels: np.ndarray
    folds: np.ndarray
    windows: dict[str, list[np.ndarray]]  #: by cleaning, then by fold


def threshold(detail: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """BayesShrink."""
    excess = np.mean(detail**2, axis=-1, keepdims=True) - noise**2
    return noise**2 / np.sqrt(np.maximum(excess, np.finfo(float).tiny))


def denoise(epochs: np.ndarray) -> np.ndarray:
    slow, *details = pywt.wavedec(epochs, "coif5", level=4)
    noise = np.median(np.abs(details[-1]), axis=-1, keepdims=True) / 0.6745
    details = [pywt.threshold(each, threshold(each, noise), "soft") for each in details]
    return pywt.waverec([slow, *details], "coif5")


def without_mains(samples: np.ndarray) -> np.ndarray:
    return sosfiltfilt([np.hstack(iirnotch(hertz, 20, RATE_HZ)) for hertz in (50, 60)], samples)


def band_and_window(epochs: np.ndarray) -> np.ndarray:
    """8-30 Hz, from 0.5 to 2.5 s after the cue."""
    filtered = mne.filter.filter_data(epochs, RATE_HZ, 8, 30, **BUTTERWORTH)
    return filtered[..., RATE_HZ : 3 * RATE_HZ].copy()


def prepare(person: steps.Person, figures: Path | None) -> tuple[Trials, Row, Any]:
    runs = []
    for path in person.files:
        raw = steps.read(path, RATE_HZ).filter(1, None)
        raw.apply_function(without_mains, "all", channel_wise=False)
        runs.append(steps.cut(raw, steps.find_events(raw, steps.HANDS), -0.5, 3.5))
    epochs = mne.concatenate_epochs(runs)
    values, labels = epochs.get_data(), epochs.events[:, 2]
    folds, removed = steps.make_folds(labels, FOLDS), []
    plain, denoised = band_and_window(values), band_and_window(denoise(values))
    windows = {NEITHER: [plain] * FOLDS, ICA: [], WAVELETS: [denoised] * FOLDS, BOTH: []}
    for fold in range(FOLDS):
        known = mne.io.RawArray(np.hstack(list(values[folds != fold])), epochs.info)
        ica, kinds = steps.fit_ica(known)
        removed += kinds
        cleaned = ica.apply(epochs.copy()).get_data(copy=False) if kinds else values
        # ICA and the filter commute, so the filtered windows serve again.
        filtered = mne.EpochsArray(plain.copy(), epochs.info)
        windows[ICA].append(ica.apply(filtered).get_data(copy=False) if kinds else plain)
        windows[BOTH].append(band_and_window(denoise(cleaned)) if kinds else denoised)
        if figures and fold == 0:
            draw_example(ica, epochs, values[folds == 0], cleaned[folds == 0], figures)
    row = {f"{kind}_components": removed.count(kind) / FOLDS for kind in ("eye", "heart")}
    return Trials(labels, folds, windows), {"person": person.name, **row}, epochs.info


def classify(people: list[Trials], networks: bool) -> tuple[dict[tuple, np.ndarray], np.ndarray]:
    """Held-out scores by cleaning and model, positive for right, and the first fold's patterns."""
    labels = np.concatenate([own.labels for own in people])
    folds = np.concatenate([own.folds for own in people])
    scores, patterns = defaultdict(lambda: np.empty(len(labels))), []
    for cleaning in (NEITHER, ICA, WAVELETS, BOTH):
        for fold in range(FOLDS):
            windows = np.concatenate([own.windows[cleaning][fold] for own in people])
            known, tested, csp = folds != fold, folds == fold, steps.make_csp(4, log=True)
            features = csp.fit(windows[known], labels[known]).transform(windows)
            models: dict[str, Any] = {LDA: LinearDiscriminantAnalysis()}
            if cleaning == BOTH:
                models["CSP-SVM"] = make_pipeline(StandardScaler(), LinearSVC())
                patterns.append(csp.patterns_[:4])
            for name, model in models.items():
                model.fit(features[known], labels[known])
                scores[cleaning, name][tested] = model.decision_function(features[tested])
            if networks and cleaning == BOTH:
                from plain_mne.networks import eegnet

                slower = mne.filter.resample(windows, 100, RATE_HZ, method="polyphase")
                scores[BOTH, "EEGNet"][tested] = (
                    eegnet(slower[known], labels[known], slower[tested]) - 0.5
                )
    return scores, patterns[0]


def draw_heads(maps: np.ndarray, titles: list[str], info: Any, path: Path) -> None:
    rows = -(-len(maps) // 5)
    figure, axes = plt.subplots(rows, len(maps) // rows, figsize=(7.2, 1.2 * rows))
    for ax, values, title in zip(axes.flat, maps, titles, strict=True):
        mne.viz.plot_topomap(values, info, axes=ax, contours=0, show=False)
        ax.set_title(title, size=8)
    steps.save_figure(figure, path)


def draw_example(
    ica: Any, epochs: Any, before: np.ndarray, after: np.ndarray, output: Path
) -> None:
    titles = [f"{n + 1}{' removed' * (n in ica.exclude)}" for n in range(ica.n_components_)]
    draw_heads(ica.get_components().T, titles, epochs.info, output / "components")
    most = np.square(after - before).sum(axis=(1, 2)).argmax()
    stages = {
        "before": before[most],
        "after ICA": after[most],
        "and wavelets": denoise(after[most]),
    }
    figure, axes = plt.subplots(3, sharex=True, figsize=(7.2, 3.4))
    for ax, name in zip(axes, ("Fp1", "C3", "C4"), strict=True):
        for title, stage in stages.items():
            ax.plot(epochs.times, 1e6 * stage[epochs.ch_names.index(name)], lw=0.7, label=title)
        ax.set(ylabel=f"{name} (µV)")
    axes[0].legend(ncols=3)
    steps.save_figure(figure, output / "before-after")


def summarise(held_out: dict[str, np.ndarray], labels: np.ndarray, output: Path) -> None:
    rows = []
    figure, axes = plt.subplots(1, len(held_out), squeeze=False, figsize=(7.2, 2.2))
    for ax, (fitted, scores) in zip(axes[0], held_out.items(), strict=True):
        counts = confusion_matrix(labels, scores > 0)
        shares = 100 * np.array(precision_recall_fscore_support(labels, scores > 0)[:3])
        for index, side in enumerate(SIDES):
            names = (
                "decoded_left",
                "decoded_right",
                "precision_percent",
                "recall_percent",
                "f1_percent",
            )
            row = dict(zip(names, [*counts[index], *shares[:, index]], strict=True))
            rows.append({"fitted": fitted, "cued": side, **row})
            ax.hist(scores[labels == index], 30, histtype="stepfilled", alpha=0.55, label=side)
        ax.set(title=fitted, xlabel="Log odds of right")
    axes[0, 0].legend()
    steps.save_figure(figure, output / "projection")
    steps.save_table(rows, output / "confusion")


def main(folder: Path, output: Path, networks: bool = False) -> None:
    output.mkdir(exist_ok=True)
    people, rows, singly, patterns, info = [], [], [], np.empty(0), None
    for person in steps.find_people(folder, (4, 8, 12)):
        trials, row, info = prepare(person, None if people else output)
        scores, patterns = classify([trials], networks)
        people.append(trials)
        rows.append(row)
        singly.append(scores)
    found = {"singly": {key: np.concatenate([own[key] for own in singly]) for key in singly[0]}}
    if len(people) > 1:
        found["pooled"], patterns = classify(people, networks)

    labels = np.concatenate([own.labels for own in people])
    owners = np.repeat([row["person"] for row in rows], [len(own.labels) for own in people])
    percent = {
        (fitted, *setting): {
            row["person"]: 100 * np.mean(((scores > 0) == labels)[owners == row["person"]])
            for row in rows
        }
        for fitted, own in found.items()
        for setting, scores in own.items()
    }
    pairs = ((ICA, NEITHER), (WAVELETS, NEITHER), (BOTH, NEITHER), (BOTH, WAVELETS), (BOTH, ICA))
    ablation = [
        {"fitted": fitted, "cleaning": one, "against": other}
        | steps.gain(percent[fitted, one, LDA], percent[fitted, other, LDA])
        for fitted in found
        for one, other in pairs
    ]
    steps.save_accuracies(percent, ("fitted", "cleaning", "model"), output)
    steps.save_table(steps.with_q(ablation), output / "ablation")
    steps.save_table(rows, output / "people")
    summarise({fitted: own[BOTH, LDA] for fitted, own in found.items()}, labels, output)
    draw_heads(patterns, [f"CSP {n + 1}" for n in range(4)], info, output / "patterns")


if __name__ == "__main__":
    steps.command(main, can_skip_ica=False)
