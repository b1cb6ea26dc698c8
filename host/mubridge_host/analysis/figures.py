"""Evoked potentials and time-frequency maps."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from mubridge_host.analysis import responses
from mubridge_host.analysis.heads import COLOURS
from mubridge_host.analysis.responses import CURVE_TIMES_S, EPOCH_S, MAP_HZ, TIMES_S, Region
from mubridge_host.analysis.statistics import TTest
from mubridge_host.report.svg import inline

#: Told apart with any colour vision.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")
_TITLE: dict[str, Any] = {"loc": "left", "fontsize": 9, "fontweight": "bold"}
_LEAST_SCALE_DB = 1.0  # a map of next to nothing must look pale


def response_figure(
    curves: TTest, power_db: np.ndarray, sites: Sequence[str], regions: Sequence[Region], label: str
) -> Markup:
    def draw(figure: Figure) -> None:
        ticks = {"xlim": EPOCH_S, "xticks": range(-2, 7, 2), "xlabel": "Time from the cue (s)"}
        ax = figure.add_axes((0.08, 0.2, 0.26, 0.68), ylabel="Amplitude (µV)", **ticks)
        ax.set_title("Potential", **_TITLE)
        ax.axvspan(*responses.SLOW_WAVE_S, color="#eeeeee", linewidth=0)
        ax.axhline(0, color="black", linewidth=0.5)
        ax.axvline(0, color="black", linewidth=0.5)
        for site, mean, margin, colour in zip(
            sites, curves.mean, curves.margin, PALETTE, strict=False
        ):
            ax.fill_between(
                CURVE_TIMES_S, mean - margin, mean + margin, color=colour, alpha=0.2, lw=0
            )
            ax.plot(CURVE_TIMES_S, mean, color=colour, linewidth=1, label=site)
        tight = {"handlelength": 1, "handletextpad": 0.4, "columnspacing": 0.8, "borderpad": 0}
        ax.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1.03, 0.99), **tight)

        limit = max(np.ceil(2 * np.percentile(np.abs(power_db), 99.5)) / 2, _LEAST_SCALE_DB)
        extent = (TIMES_S[0], TIMES_S[-1], MAP_HZ[0] - 0.5, MAP_HZ[-1] + 0.5)
        images = []
        for left, site, decibels in zip((0.42, 0.665), sites, power_db, strict=True):
            ax = figure.add_axes((left, 0.2, 0.225, 0.68), yticks=range(10, 41, 10), **ticks)
            ax.set_title(f"Power at {site}", **_TITLE)
            scale = {"cmap": COLOURS, "vmin": -limit, "vmax": limit, "interpolation": "none"}
            images.append(
                ax.imshow(decibels, origin="lower", extent=extent, aspect="auto", **scale)
            )
            ax.axvline(0, color="black", linewidth=0.5)
            for region in regions:
                (start, end), (low, high) = region.seconds, region.hertz
                ax.add_patch(Rectangle((start, low), end - start, high - low, fill=False, lw=0.6))
            ax.set(ylabel="Frequency (Hz)") if len(images) == 1 else ax.set(yticklabels=[])
        bar = figure.add_axes((0.91, 0.2, 0.012, 0.68))
        bar.set_title("dB", **_TITLE)
        figure.colorbar(images[0], bar, ticks=[-limit, 0, limit])

    return inline(draw, (7.2, 2.3), label, layout=None)


def strip_figure(
    values: Sequence[np.ndarray], names: Sequence[str], unit: str, null: Sequence[float], label: str
) -> Markup:
    """Each person as a dot, with the mean, standard deviation and null value of each set."""

    def draw(figure: Figure) -> None:
        ax = figure.subplots()
        edges = np.arange(len(names) + 1) - 0.5
        ax.vlines(null, edges[:-1], edges[1:], color="#555555", linewidth=0.6, linestyle="--")
        for row, own in enumerate(values):
            offsets = 0.3 * (np.arange(len(own)) * 0.618 % 1)
            ax.plot(
                own, row + 0.05 + offsets, "o", color=PALETTE[0], alpha=0.6, markersize=3.5, mew=0
            )
            spread = own.std(ddof=1) if len(own) > 1 else 0
            ax.errorbar(
                own.mean(), row - 0.15, xerr=spread, fmt="s", color="black", markersize=3.5, lw=1
            )
        ax.set_yticks(range(len(names)), [name[:60] for name in names])
        ax.set(xlabel=unit, ylim=(len(names) - 0.4, -0.6))

    return inline(draw, (7.2, 0.7 + 0.32 * len(names)), label)
