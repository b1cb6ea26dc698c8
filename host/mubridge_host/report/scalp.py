"""A movement's spatial pattern, drawn on the head or, without electrode names, as bars."""

from collections.abc import Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.patches import Annulus, Circle, PathPatch
from matplotlib.path import Path
from scipy.interpolate import RBFInterpolator

from mubridge import electrodes
from mubridge_host.head import on_disc
from mubridge_host.report.patterns import BANDS_HZ
from mubridge_host.report.svg import inline

_TITLES = [f"{name}, {low:g} to {high:g} Hz" for name, (low, high) in BANDS_HZ.items()]
_HEAD = 5.0  # its radius, in `electrodes.position`'s steps
_REACH = 1.3  # no colour is drawn further than this from an electrode
_MOST_LABELLED = 16


def pattern_figure(
    movement: str, pattern: np.ndarray, channels: Sequence[str], limit_db: float
) -> Markup:
    """`pattern` is (bands, channels). `limit_db` is the scale, which all movements share."""
    places = [place for name in channels if (place := electrodes.position(name))]

    def maps(figure: Figure) -> None:
        points = np.array([on_disc(*place) for place in places])
        axes = figure.subplots(1, len(pattern))
        fields = [
            _draw_map(ax, title, points, values, channels, limit_db)
            for ax, title, values in zip(axes, _TITLES, pattern, strict=True)
        ]
        ticks = np.linspace(-limit_db, limit_db, 3)
        figure.colorbar(fields[0], ax=axes, shrink=0.7, ticks=ticks, label="Power, dB")

    def bars(figure: Figure) -> None:
        axes = figure.subplots(1, len(pattern), sharey=True)
        for ax, title, values in zip(axes, _TITLES, pattern, strict=True):
            ax.barh(range(len(channels)), values, color=np.where(values < 0, "#2166ac", "#b2182b"))
            ax.axvline(0, color="black", linewidth=0.8)
            ax.set(title=title, xlabel="Power, dB", xlim=(-1.1 * limit_db, 1.1 * limit_db))
        axes[0].set_yticks(range(len(channels)), [name[:24] for name in channels])
        axes[0].invert_yaxis()

    label = f"Mu and beta power at each channel as {movement} becomes likelier"
    if len(places) == len(channels):
        return inline(maps, (8, 3.6), label)
    return inline(bars, (8, 1 + 0.22 * len(channels)), label)


def _draw_map(
    ax: Axes,
    title: str,
    points: np.ndarray,
    values: np.ndarray,
    names: Sequence[str],
    limit_db: float,
) -> ContourSet:
    edge = _HEAD + 0.6
    grid = np.linspace(-edge, edge, 57)
    cells = np.stack(np.meshgrid(grid, grid), axis=-1).reshape(-1, 2)
    field = RBFInterpolator(points, values, kernel="linear", smoothing=1e-6)(cells)
    field = field.clip(-limit_db, limit_db).reshape(len(grid), -1)
    levels = np.linspace(-limit_db, limit_db, 12)  # an even count, so that one band spans zero
    filled = ax.contourf(grid, grid, field, levels, cmap="RdBu_r", alpha=0.85)
    lines = ax.contour(grid, grid, field, levels, colors="#333333", linewidths=0.4)
    discs = Path.make_compound_path(*(Path.circle(point, _REACH) for point in points))
    for contours in (filled, lines):
        contours.set_clip_path(PathPatch(discs, transform=ax.transData))

    ax.add_patch(Annulus((0, 0), 2 * _HEAD, _HEAD, color="white", zorder=2))
    ax.add_patch(Circle((0, 0), _HEAD, fill=False, linewidth=1.2, zorder=2))
    ax.plot([-0.6, 0, 0.6], [_HEAD - 0.03, edge - 0.05, _HEAD - 0.03], "k", linewidth=1.2)
    for side, x in (("L", -edge + 0.3), ("R", edge - 0.3)):
        ax.text(x, 0, side, ha="center", va="center", weight="bold")
    if len(names) > _MOST_LABELLED:
        ax.plot(*points.T, "o", markersize=2.5, color="black", markeredgecolor="white", mew=0.4)
    named = np.argsort(-np.abs(values))[: len(names) if len(names) <= _MOST_LABELLED else 1]
    box = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0, "alpha": 0.85}
    for index in named:
        x, y = points[index]
        text = f"{names[index]}\n{values[index]:+.1f}".replace("-0.0", "+0.0")
        ax.text(x, y, text, ha="center", va="center", size=7, bbox=box, linespacing=1)
    ax.set(title=title, aspect="equal", xlim=(-edge, edge), ylim=(-edge, edge))
    ax.set_axis_off()
    return filled
