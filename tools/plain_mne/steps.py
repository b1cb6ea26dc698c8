"""What the three scripts share."""

import argparse
import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import mne
import numpy as np
from matplotlib.figure import Figure
from mne.decoding import CSP
from scipy import stats
from sklearn.model_selection import StratifiedKFold

from mubridge_host.cleaning.artefacts import find_artefacts
from mubridge_host.cleaning.bad_channels import find_bad_channels

Row = dict[str, Any]
HANDS = {"T1": 0, "T2": 1, "left": 0, "right": 1}
BUTTERWORTH = {"method": "iir", "iir_params": {"order": 4, "ftype": "butter", "output": "sos"}}
_IS_RENAMED = "colin27_1005" in mne.channels.get_builtin_montages()  # in MNE 1.13
MONTAGE = "colin27_1005" if _IS_RENAMED else "standard_1005"


@dataclass(frozen=True)
class Person:
    name: str
    files: list[Path]
    group: str = "all"
    affected: str = "n/a"


def command(main: Callable[..., None], can_skip_ica: bool = True) -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--networks", action="store_true")
    if can_skip_ica:
        parser.add_argument("--no-ica", dest="ica", action="store_false")
    mne.set_log_level("ERROR")
    plt.switch_backend("agg")
    main(**vars(parser.parse_args()))


def find_people(folder: Path, physionet_runs: Sequence[int] = ()) -> list[Person]:
    if not (folder / "participants.tsv").exists():
        return [
            Person(own.name, [own / f"{own.name}R{run:02d}.edf" for run in physionet_runs])
            for own in sorted(folder.glob("S???"))
        ]
    with (folder / "participants.tsv").open() as file:
        _, *rows = csv.reader(file, delimiter="\t")
    return [Person(name, sorted(folder.glob(f"{name}/eeg/*.fif")), *rest) for name, *rest in rows]


def read(path: Path, rate_hz: int) -> Any:
    raw = mne.io.read_raw(path, preload=True)
    if path.suffix == ".edf":
        mne.datasets.eegbci.standardize(raw)
    raw.set_montage(MONTAGE)
    return raw.resample(rate_hz, method="polyphase")


def find_events(raw: Any, codes: Any) -> np.ndarray:
    return mne.events_from_annotations(raw, codes)[0]


def cut(raw: Any, events: np.ndarray, start_s: float, end_s: float, **options: Any) -> Any:
    """Epochs that stop just short of `end_s`. Those that run off the recording are dropped."""
    last_s = end_s - 1 / raw.info["sfreq"]
    return mne.Epochs(
        raw, events, None, start_s, last_s, preload=True, **{"baseline": None, **options}
    )


def fit_ica(high_passed: Any) -> tuple[Any, list[str]]:
    """With its artefacts excluded, and what they are."""
    rate_hz = high_passed.info["sfreq"]
    ica: Any = mne.preprocessing.ICA(15, method="fastica", max_iter=200, random_state=0)  # pyright: ignore[reportArgumentType]
    ica.fit(high_passed, decim=max(int(rate_hz // 50), -(-high_passed.n_times // 30_000)))
    sources = ica.get_sources(high_passed).get_data()
    found = find_artefacts(sources, ica.get_components(), rate_hz, ica.ch_names, None, None)
    ica.exclude = list(found)
    return ica, list(found.values())


def clean(raws: Sequence[Any], reference: Any, with_ica: bool) -> tuple[list, list, Any, Row]:
    """The runs repaired and re-referenced, the same at 0.5-40 Hz after ICA, the ICA, and counts."""
    bad = {
        name
        for raw in raws
        for name in find_bad_channels(raw.get_data(units="uV"), raw.info["sfreq"], raw.ch_names)
    }
    repaired = [raw.copy() for raw in raws]
    for raw in repaired:
        if bad:
            raw.info["bads"] = sorted(bad)
            raw.interpolate_bads()
        raw.set_eeg_reference(reference)
    spectral = [raw.copy().filter(0.5, 40, **BUTTERWORTH) for raw in repaired]
    ica, removed = None, []
    if with_ica:
        joined = mne.io.RawArray(np.hstack([raw.get_data() for raw in spectral]), spectral[0].info)
        ica, removed = fit_ica(joined.filter(1, None))
        spectral = [ica.apply(raw) for raw in spectral]
    return repaired, spectral, ica, {f"{k}_components": removed.count(k) for k in ("eye", "heart")}


def drop_outliers(runs: Sequence[Any]) -> int:
    """Epochs whose range is over three times the person's median. Returns how many went."""
    ranges = [np.ptp(epochs.get_data(copy=False), axis=2).max(axis=1) for epochs in runs]
    limit = 3 * np.median(np.concatenate(ranges))
    for epochs, own in zip(runs, ranges, strict=True):
        epochs.drop(own > limit)
    return int((np.concatenate(ranges) > limit).sum())


def make_folds(labels: np.ndarray, most: int) -> np.ndarray:
    folds = np.empty(len(labels), int)
    splitter = StratifiedKFold(min(most, np.bincount(labels).min()))
    for fold, (_, tested) in enumerate(splitter.split(labels, labels)):
        folds[tested] = fold
    return folds


def make_csp(filters: int, **options: Any) -> Any:
    return CSP(filters, reg=0.01, rank="full", component_order="alternate", **options)


def fdr(p: Any) -> np.ndarray:
    p, q = np.asarray(p, float), np.full(len(p), np.nan)
    q[~np.isnan(p)] = mne.stats.fdr_correction(p[~np.isnan(p)])[1]
    return q


def with_q(rows: list[Row], p: str = "p", q: str = "q") -> list[Row]:
    return [{**row, q: own} for row, own in zip(rows, fdr([row[p] for row in rows]), strict=True)]


def deviation(values: Any) -> float:
    return float(np.std(values, ddof=1)) if len(values) > 1 else np.nan


def t_columns(test: Any) -> Row:
    low, high = test.confidence_interval()
    return {"low_95": low, "high_95": high, "t": test.statistic, "p": test.pvalue}


def gain(first: dict[str, float], second: dict[str, float]) -> Row:
    one, other = np.array([(first[name], second[name]) for name in first]).T
    varies = np.ptp(one - other) > 1e-9  # or else t would be a ratio to rounding
    p = stats.ttest_rel(one, other).pvalue if varies else np.nan
    return {"points": np.mean(one - other), "p": p}


def channel_rows(where: Row, names: Sequence[str], values: np.ndarray, tail: str) -> list[Row]:
    """One map's tests, from (people, channels)."""
    test: Any = stats.ttest_1samp(values, 0, alternative=tail)
    columns = zip(names, values.mean(axis=0), test.statistic, test.pvalue, strict=True)
    return with_q([{**where, "channel": c, "mean": m, "t": t, "p": p} for c, m, t, p in columns])


def draw_map(ax: Any, rows: Sequence[Row], info: Any, limit: float, title: str) -> Any:
    means, q = np.array([(row["mean"], row["q"]) for row in rows]).T
    image, _ = mne.viz.plot_topomap(
        means, info, axes=ax, vlim=(-limit, limit), mask=q < 0.05, contours=0, show=False
    )
    ax.set_title(title, size=8)
    return image


def draw_strips(values: dict[Any, Any], unit: str) -> Figure:
    figure, ax = plt.subplots(figsize=(7.2, 0.7 + 0.32 * len(values)), layout="constrained")
    for row, own in enumerate(values.values()):
        ax.plot(own, np.full(len(own), row + 0.2), "o", color="C0", alpha=0.6)
        ax.errorbar(np.mean(own), row - 0.15, xerr=deviation(own), fmt="s", color="black")
    ax.set_yticks(range(len(values)), [", ".join(setting) for setting in values])
    ax.set(xlabel=unit)
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    figure.savefig(path.with_suffix(".svg"))
    plt.close(figure)


def save_table(rows: Sequence[Row], path: Path) -> None:
    if rows:
        with path.with_suffix(".csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
            writer.writeheader()
            writer.writerows(rows)


def save_accuracies(
    scores: dict[Any, dict[str, float]], columns: Sequence[str], output: Path
) -> None:
    """`scores` holds each person's percent, by the values of `columns`."""
    each, means = [], []
    for setting, people in scores.items():
        named, values = dict(zip(columns, setting, strict=True)), list(people.values())
        each += [{"person": name, **named, "accuracy_percent": own} for name, own in people.items()]
        means.append({**named, "accuracy_percent": np.mean(values), "sd": deviation(values)})
    save_table(each, output / "accuracy-each-person")
    save_table(means, output / "accuracy")
    strips = {setting: list(people.values()) for setting, people in scores.items()}
    save_figure(draw_strips(strips, "Accuracy (%)"), output / "accuracy")
