"""`mubridge study exoskeleton` on PhysioNet's executed runs or a simulated cohort, in plain MNE."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.time_frequency import tfr_array_morlet
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from plain_mne import exoskeleton_results as results
from plain_mne import steps
from plain_mne.exoskeleton_results import MAP_HZ, TIMES_S, Response, regions
from plain_mne.steps import BUTTERWORTH, Row

RATE_HZ, FOLDS, SIDES = 200, 10, ("left", "right")
MARGIN_S = 1.5  # the reach of the 3 Hz wavelet
CYCLES = 2 * np.pi * np.sqrt(1.5 / 2)  # bandwidth 1.5 and centre 1 Hz
BAND_HZ = np.r_[3:14, 15:29]


@dataclass(frozen=True)
class Trials:
    person: str
    labels: np.ndarray
    windows: dict[str, np.ndarray]  #: by model


def twin(name: str) -> str:
    return re.sub(r"\d+", lambda found: str(int(found[0]) + (1 if int(found[0]) % 2 else -1)), name)


def between(values: np.ndarray, low: float, high: float) -> np.ndarray:
    return (values > low - 1e-6) & (values < high + 1e-6)


def mean_power(epochs: np.ndarray, hertz: np.ndarray) -> Any:
    """(channels, hertz, `TIMES_S`), from epochs with their margins."""
    margin = round(MARGIN_S * RATE_HZ)
    inside: Any = slice(margin, -margin, 10)
    return tfr_array_morlet(
        epochs, RATE_HZ, hertz, CYCLES, zero_mean=True, decim=inside, output="avg_power"
    )


def respond(waves: np.ndarray, rhythms: np.ndarray, names: list[str], condition: str) -> Response:
    """From mirrored epochs in microvolts."""
    sites, rest = [names.index("C3"), names.index("C4")], between(TIMES_S, -2.5, -0.5)
    evoked, times_s = waves.mean(axis=0), np.arange(waves.shape[2]) / RATE_HZ - 3
    values = [evoked[:, between(times_s, 0.4, 1.9)].mean(axis=1)]
    power = mean_power(rhythms, BAND_HZ)
    for hertz, seconds in regions(condition).values():
        band = power[:, between(BAND_HZ, *hertz)].mean(axis=1)
        ratio = band[:, between(TIMES_S, *seconds)].mean(axis=1) / band[:, rest].mean(axis=1)
        values.append(10 * np.log10(ratio))
    power = mean_power(rhythms[:, sites], MAP_HZ)
    decibels = 10 * np.log10(power / power[..., rest].mean(axis=2, keepdims=True))
    return Response(np.array(values), evoked[sites, ::4], decibels)


def analyse(person: steps.Person, raws: list, events: list, ica: bool) -> tuple[dict, Row]:
    """Each group, condition and movement's response."""
    names = raws[0].ch_names
    reference = ["TP9", "TP10"] if "TP9" in names else ["T9", "T10"]
    repaired, spectral, fitted, removed = steps.clean(raws, reference, ica)
    kept = [steps.cut(raw, own, -3, 6) for raw, own in zip(spectral, events, strict=True)]
    outliers, margin = steps.drop_outliers(kept), round(MARGIN_S * RATE_HZ)
    mirror, gathered = [names.index(twin(name)) for name in names], defaultdict(list)
    for path, raw, fast, epochs in zip(person.files, repaired, spectral, kept, strict=True):
        raw.filter(0.01, 10, **BUTTERWORTH)
        slow = fitted.apply(raw) if fitted else raw
        waves = steps.cut(slow, epochs.events, -3, 6, baseline=(-2, 0)).get_data(units="uV")
        # Zeros past the ends, so that the first and last trials are not lost for their margins.
        samples = np.pad(fast.get_data(), ((0, 0), (margin, margin)))
        padded = mne.io.RawArray(samples, fast.info, first_samp=-margin)
        rhythms = steps.cut(padded, epochs.events, -3 - MARGIN_S, 6 + MARGIN_S).get_data(units="uV")
        for code, side in enumerate(SIDES):
            movement = "affected" if side == person.affected else "unaffected"
            kind = (
                person.group,
                condition_of(path),
                movement if person.affected in SIDES else "both hands",
            )
            chosen, order = epochs.events[:, 2] == code, mirror if side == "left" else slice(None)
            gathered[kind].append((waves[chosen][:, order], rhythms[chosen][:, order]))
    responses = {}
    for kind, parts in gathered.items():
        waves, rhythms = map(np.concatenate, zip(*parts, strict=True))
        responses[kind] = respond(waves, rhythms, names, kind[1])
    return responses, {"person": person.name, "outliers": outliers, **removed}


def condition_of(path: Path) -> str:
    return "executed" if path.suffix == ".edf" else path.name.split("task-")[1].split("_")[0]


def gather(person: steps.Person, raws: list, events: list, networks: bool) -> Iterator[tuple]:
    """Each condition's trials for the classifiers, from the EEG as it was recorded."""
    labels, windows = defaultdict(list), defaultdict(lambda: defaultdict(list))
    for path, raw, own in zip(person.files, raws, events, strict=True):
        condition = condition_of(path)
        picks = [name for name in raw.ch_names if re.fullmatch("[FCP][1-6z]", name)]
        epochs = steps.cut(raw.copy().pick(picks).filter(8, 30, **BUTTERWORTH), own, -0.5, 3)
        values = epochs.get_data(tmin=0, tmax=2)
        labels[condition] += list(epochs.events[:, 2] ^ (person.affected == "right"))
        windows[condition]["CSP-LDA"].append(
            values / np.linalg.norm(values, axis=(1, 2), keepdims=True)
        )
        if networks:
            wide = raw.copy().filter(0.01, None, **BUTTERWORTH)  # 100 Hz is the Nyquist frequency
            epochs = steps.cut(wide, own, -0.5, 3, baseline=(None, -1 / RATE_HZ))
            windows[condition]["EEGNet"].append(epochs.get_data())
    for condition, own in windows.items():
        joined = {model: np.concatenate(parts) for model, parts in own.items()}
        yield condition, Trials(person.name, np.array(labels[condition]), joined)


def log_shares(sources: np.ndarray) -> np.ndarray:
    power = np.mean(sources**2, axis=2)
    return np.log(power / power.sum(axis=1, keepdims=True))


def accuracies(people: list[Trials], folds: np.ndarray, model: str) -> dict[str, Any]:
    windows = np.concatenate([own.windows[model] for own in people])
    labels = np.concatenate([own.labels for own in people])
    if model == "EEGNet":
        from plain_mne.networks import cross_predict, eegnet

        predicted = cross_predict(eegnet, windows, labels, folds)
    else:
        csp = steps.make_csp(2, transform_into="csp_space")
        pipeline = make_pipeline(csp, FunctionTransformer(log_shares), LinearDiscriminantAnalysis())
        predicted = cross_val_predict(pipeline, windows, labels, cv=PredefinedSplit(folds))
    owners = np.repeat([own.person for own in people], [len(own.labels) for own in people])
    right = np.asarray(predicted) == labels
    return {own.person: 100 * right[owners == own.person].mean() for own in people}


def main(folder: Path, output: Path, ica: bool = True, networks: bool = False) -> None:
    output.mkdir(exist_ok=True)
    rows, pools, tasks, info = [], defaultdict(dict), defaultdict(list), None
    for person in steps.find_people(folder, (3, 7, 11)):
        raws = [steps.read(path, RATE_HZ) for path in person.files]
        events = [steps.find_events(raw, steps.HANDS) for raw in raws]
        (responses, row), info = analyse(person, raws, events, ica), raws[0].info
        rows.append(row)
        for kind, response in responses.items():
            pools[kind][person.name] = response
        for condition, trials in gather(person, raws, events, networks):
            tasks[person.group, condition].append(trials)

    scores = defaultdict(dict)
    for task, people in tasks.items():
        places = np.arange(len(people)) * min(FOLDS, len(people)) // len(people)
        across = np.repeat(places, [len(own.labels) for own in people])
        for model in people[0].windows:
            for own in people:
                within = steps.make_folds(own.labels, FOLDS)
                scores[(*task, "within", model)] |= accuracies([own], within, model)
            if len(people) > 1:
                scores[(*task, "across", model)] = accuracies(people, across, model)
    steps.save_accuracies(scores, ("group", "condition", "folds", "model"), output)
    steps.save_table(rows, output / "people")
    results.save(dict(sorted(pools.items())), info, output)


if __name__ == "__main__":
    steps.command(main)
