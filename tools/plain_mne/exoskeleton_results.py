"""The exoskeleton script's tests, tables and figures."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.patches import Rectangle
from scipy import stats

from plain_mne import steps
from plain_mne.steps import Row

MAP_HZ = np.arange(3, 41)
TIMES_S, CURVE_TIMES_S = np.arange(-60, 120) / 20, np.arange(-150, 300) / 50
SITES = {"Cc": "C3", "Ci": "C4"}
Kind = tuple[str, str, str]  #: group, condition, movement


@dataclass(frozen=True)
class Response:
    values: np.ndarray  #: (measures, channels)
    curves: np.ndarray  #: (sites, `CURVE_TIMES_S`)
    decibels: np.ndarray  #: (sites, `MAP_HZ`, `TIMES_S`)


def regions(condition: str) -> dict[str, tuple[tuple[float, float], tuple[float, float]]]:
    return {
        "theta during": ((3, 7), (0.1, 0.5)),
        "mu during": ((8, 13), (0, 2)),
        "beta during": ((15, 28), (0.5, 2)),
        "theta after": ((3, 7), (2, 2.2)),
        "mu after": ((8, 13), (3.2, 4)),
        "beta after": ((15, 28), (2.1, 3.1) if condition == "passive" else (2.6, 3.6)),
    }


UNITS = {"slow wave": "µV"} | dict.fromkeys(regions(""), "dB")


def at_sites(people: dict[str, Response], names: list[str]) -> dict[tuple[str, str], np.ndarray]:
    """Each person's value, by measure and site."""
    values, found = np.array([own.values for own in people.values()]), {}
    for index, measure in enumerate(UNITS):
        for site, name in SITES.items():
            found[measure, site] = values[:, index, names.index(name)]
        found[measure, "Cc-Ci"] = found[measure, "Cc"] - found[measure, "Ci"]
        if measure.startswith("theta"):
            found[measure, "FCz"] = values[:, index, names.index("FCz")]
    return found


def compare(first: Kind, second: Kind, sites: dict[Kind, dict]) -> Iterator[Row]:
    is_paired = first[0] == second[0]
    for measure, site in ((measure, site) for measure in UNITS for site in SITES):
        one, other = sites[first][measure, site], sites[second][measure, site]
        if is_paired:  # Pitman and Morgan's test of the spreads
            test: Any = stats.ttest_rel(one, other)
            related: Any = stats.pearsonr(one + other, one - other)
            spread_p = related.pvalue if len(one) > 2 else np.nan
        else:
            test = stats.ttest_ind(one, other, equal_var=False)
            f, ratio = stats.f(len(one) - 1, len(other) - 1), stats.tvar(one) / stats.tvar(other)
            spread_p = 2 * min(f.cdf(ratio), f.sf(ratio))
        row = {"first": ", ".join(first), "second": ", ".join(second), "measure": measure}
        row |= {"site": site, "unit": UNITS[measure], "difference": one.mean() - other.mean()}
        yield {**row, **steps.t_columns(test), "spread_p": spread_p}


def describe(kind: Kind, people: dict[str, Response], info: Any, output: Path) -> dict[str, list]:
    """Draws one kind of trial's figures, and gives its tables."""
    whose, tables = (
        dict(zip(("group", "condition", "movement"), kind, strict=True)),
        defaultdict(list),
    )
    for (measure, site), own in at_sites(people, info.ch_names).items():
        where = {**whose, "measure": measure, "site": site, "unit": UNITS[measure]}
        test = steps.t_columns(stats.ttest_1samp(own, 0))
        tables["tests"].append({**where, "mean": own.mean(), "sd": steps.deviation(own), **test})
        tables["each-person"] += [
            {"person": name, **where, "value": value}
            for name, value in zip(people, own, strict=True)
        ]
    tables["tests"] = steps.with_q(tables["tests"])

    values = np.array([own.values for own in people.values()])
    figure, axes = plt.subplots(1, len(UNITS), figsize=(7.2, 1.8))
    largest, images = np.abs(values.mean(axis=0)).max(axis=1), []
    for index, (measure, unit) in enumerate(UNITS.items()):
        where = {**whose, "measure": measure, "unit": unit}
        rows = steps.channel_rows(where, info.ch_names, values[:, index], "two-sided")
        limit = largest[1:].max() if index else largest[0]
        images.append(steps.draw_map(axes[index], rows, info, limit, measure))
        tables["channels"] += rows
    figure.colorbar(images[0], ax=axes[0], orientation="horizontal", label="µV")
    figure.colorbar(images[1], ax=axes[1:], orientation="horizontal", label="dB")
    steps.save_figure(figure, output / "-".join(["maps", *kind]))

    curves = np.array([own.curves for own in people.values()])
    decibels = np.mean([own.decibels for own in people.values()], axis=0)
    test = steps.t_columns(stats.ttest_1samp(curves, 0))
    figure, axes = plt.subplots(1, 3, figsize=(7.2, 2.3))
    limit = np.percentile(np.abs(decibels), 99.5)
    for index, site in enumerate(SITES):
        mean, low, high = (
            curves[:, index].mean(axis=0),
            test["low_95"][index],
            test["high_95"][index],
        )
        axes[0].fill_between(CURVE_TIMES_S, low, high, alpha=0.2)
        axes[0].plot(CURVE_TIMES_S, mean, label=site)
        look = {
            "origin": "lower",
            "aspect": "auto",
            "cmap": "RdBu_r",
            "vmin": -limit,
            "vmax": limit,
        }
        images.append(axes[1 + index].imshow(decibels[index], extent=(-3, 6, 2.5, 40.5), **look))
        axes[1 + index].set(title=f"Power at {site}", xlabel="Time from the cue (s)")
        for (bottom, top), (start, end) in regions(kind[1]).values():
            axes[1 + index].add_patch(
                Rectangle((start, bottom), end - start, top - bottom, fill=False)
            )
        tables["potentials"] += [
            {**whose, "site": site, "time_s": time_s, "mean_uv": uv, "low_95": a, "high_95": b}
            for time_s, uv, a, b in zip(CURVE_TIMES_S, mean, low, high, strict=True)
        ]
        tables["power"] += [
            {**whose, "site": site, "time_s": time_s}
            | {f"db_at_{hertz}_hz": value for hertz, value in zip(MAP_HZ, own, strict=True)}
            for time_s, own in zip(TIMES_S, decibels[index].T, strict=True)
        ]
    axes[0].legend()
    figure.colorbar(images[-1], ax=axes[2], label="dB")
    steps.save_figure(figure, output / "-".join(["response", *kind]))
    return tables


def save(pools: dict[Kind, dict[str, Response]], info: Any, output: Path) -> None:
    tables = defaultdict(list)
    for kind, people in pools.items():
        for name, rows in describe(kind, people, info, output).items():
            tables[name] += rows
    sites = {kind: at_sites(own, info.ch_names) for kind, own in pools.items() if len(own) > 1}
    for first, second in combinations(sites, 2):
        if first[1] == second[1] or first[::2] == second[::2]:
            rows = steps.with_q(list(compare(first, second, sites)))
            tables["comparisons"] += steps.with_q(rows, "spread_p", "spread_q")
    for name, rows in tables.items():
        steps.save_table(rows, output / name)
    if sites:
        slow = {kind: own["slow wave", "Cc"] for kind, own in sites.items()}
        steps.save_figure(steps.draw_strips(slow, "Slow wave at Cc (µV)"), output / "spread")
