"""`mubridge study navigation` on a simulated cohort, in plain MNE."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import mne
import numpy as np
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline

from plain_mne import steps
from plain_mne.steps import BUTTERWORTH, Row

RATE_HZ = 200
ACTIONS, PHASES = ("forward", "left", "right"), ("MI", "AOMI")
BANDS_HZ = {"delta": (2, 4), "theta": (4, 8), "alpha": (8, 13), "beta": (13, 30)}
CONDITION = "navigation"


def windows(epochs: Any) -> np.ndarray:
    """(standing then MI then AOMI, trials, channels, samples)."""
    return np.array([epochs.get_data(tmin=start_s, tmax=start_s + 2) for start_s in (-3, 0, 2)])


def decibels(epochs: Any) -> np.ndarray:
    """(actions, phases, bands, channels), against the standing of the same trials."""
    density, hertz = mne.time_frequency.psd_array_welch(
        windows(epochs), RATE_HZ, 2, 30, n_fft=RATE_HZ, n_overlap=RATE_HZ // 2, window="hann"
    )
    density = np.asarray(density)
    bands = [density[..., (hertz >= a) & (hertz < b)].mean(axis=3) for a, b in BANDS_HZ.values()]
    power = np.stack(bands, axis=2)
    means = np.array([power[:, epochs.events[:, 2] == n].mean(axis=1) for n in range(len(ACTIONS))])
    return 10 * np.log10(means[:, 1:] / means[:, :1])


def task(trials: np.ndarray, actions: np.ndarray, count: int, phase: int) -> tuple[Any, Any, Any]:
    """Windows, labels and folds for standing and the first `count` actions, equally common."""
    trials, actions = trials[:, actions < count], actions[actions < count]
    folds, stands = steps.make_folds(actions, 5), np.argsort(actions, kind="stable")[::count]
    return (
        np.concatenate([trials[0, stands], trials[phase]]),
        np.concatenate([np.zeros(len(stands), int), 1 + actions]),
        np.concatenate([folds[stands], folds]),
    )


def classify(raw: Any, events: np.ndarray, networks: bool) -> Iterator[tuple[tuple, float]]:
    forward = events[events[:, 2] == 0]
    epochs = steps.cut(raw.copy().filter(8, 30, **BUTTERWORTH), forward, -3, 4)
    trials = windows(epochs)
    for index, phase in enumerate(PHASES, 1):
        values, labels, folds = task(trials, epochs.events[:, 2], 1, index)
        model = make_pipeline(steps.make_csp(4, log=True), LinearDiscriminantAnalysis())
        predicted = cross_val_predict(model, values, labels, cv=PredefinedSplit(folds))
        yield ("2 classes", "CSP-LDA", phase), 100 * np.mean(predicted == labels)
    if networks:
        from plain_mne.networks import cross_predict, eegnet, hierarchy

        epochs = steps.cut(raw.copy().filter(1, 40, **BUTTERWORTH), events, -3, 4)
        trials = windows(epochs)[..., ::2]
        for count, name, net in (
            (1, "EEGNet", eegnet),
            (3, "EEGNet", eegnet),
            (3, "hierarchy", hierarchy),
        ):
            for index, phase in enumerate(PHASES, 1):
                values, labels, folds = task(trials, epochs.events[:, 2], count, index)
                predicted = cross_predict(net, values, labels, folds)
                yield (f"{count + 1} classes", name, phase), 100 * np.mean(predicted == labels)


def motor_tests(values: np.ndarray, names: list[str], whose: Row) -> Iterator[Row]:
    """From (people, actions, phases, bands, channels)."""
    motor, left, right = (
        [bool(re.fullmatch(f"(FC|C|CP)[{places}]", name)) for name in names]
        for places in ("1-6z", "135", "246")
    )
    for index, action in enumerate(ACTIONS):
        for band in ("alpha", "beta"):
            own = values[:, index, :, list(BANDS_HZ).index(band)]
            mi, aomi = own[..., motor].mean(axis=2).T
            sides = (own[..., left].mean(axis=2) - own[..., right].mean(axis=2)).T
            measures = {"MI": mi, "AOMI": aomi, "AOMI - MI": aomi - mi}
            measures |= {"MI, left - right": sides[0], "AOMI, left - right": sides[1]}
            for measure, each in measures.items():
                row = {**whose, "action": action, "band": band, "measure": measure}
                yield {**row, "mean": each.mean(), **steps.t_columns(stats.ttest_1samp(each, 0))}


def maps(values: np.ndarray, info: Any, whose: Row, path: Path) -> list[Row]:
    figure, axes = plt.subplots(len(ACTIONS), len(PHASES) * len(BANDS_HZ), figsize=(7.2, 3.4))
    rows, images, limit = [], [], np.abs(values.mean(axis=0)).max()
    for ax, (action, phase, band) in zip(axes.flat, np.ndindex(values.shape[1:4]), strict=True):
        where = {"action": ACTIONS[action], "phase": PHASES[phase], "band": list(BANDS_HZ)[band]}
        own = steps.channel_rows(
            whose | where, info.ch_names, values[:, action, phase, band], "less"
        )
        images.append(steps.draw_map(ax, own, info, limit, "\n".join(where.values())))
        rows += own
    figure.colorbar(images[0], ax=axes, label="dB")
    steps.save_figure(figure, path)
    return rows


def main(folder: Path, output: Path, ica: bool = True, networks: bool = False) -> None:
    output.mkdir(exist_ok=True)
    people, groups, scores, info = [], defaultdict(list), defaultdict(dict), None
    for person in steps.find_people(folder):
        raw = steps.read(*person.files, rate_hz=RATE_HZ)
        events = steps.find_events(raw, {f"MI-{a}": n for n, a in enumerate(ACTIONS)})
        _, (spectral,), _, removed = steps.clean([raw], "average", ica)
        epochs, info = steps.cut(spectral, events, -3, 4), raw.info
        people.append({"person": person.name, "outliers": steps.drop_outliers([epochs]), **removed})
        groups[person.group].append(decibels(epochs))
        for setting, percent in classify(raw, events, networks):
            scores[(person.group, CONDITION, *setting)][person.name] = percent

    assert info
    tests, channels = [], []
    for group, values in groups.items():
        whose = {"group": group, "condition": CONDITION}
        tests += steps.with_q(list(motor_tests(np.array(values), info.ch_names, whose)))
        channels += maps(np.array(values), info, whose, output / f"maps-{group}")
    gains = [
        {"setting": ", ".join(setting[:-1]), **steps.gain(own, scores[(*setting[:-1], "MI")])}
        for setting, own in scores.items()
        if setting[-1] == "AOMI"
    ]
    steps.save_accuracies(scores, ("group", "condition", "classes", "model", "phase"), output)
    tables = {"people": people, "tests": tests, "channels": channels}
    for name, rows in {**tables, "observation": steps.with_q(gains)}.items():
        steps.save_table(rows, output / name)


if __name__ == "__main__":
    steps.command(main)
