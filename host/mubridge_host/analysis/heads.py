"""A grid of scalp maps, with significance marks. All are one image, which draws quickly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.interpolate import RBFInterpolator

from mubridge import electrodes
from mubridge_host.head import on_disc
from mubridge_host.report.svg import inline

MARKS = "Grey dots mark q < 0.05 and white dots q < 0.01, over the channels of each map."
COLOURS = "RdBu_r"
_HEAD = 5.25  # its radius, in `electrodes.position`'s steps
_CELL = 12.0
_PIXELS, _GAP_PIXELS = 120, 30
_REACH = 2.2  # no colour is drawn further than this from an electrode
_INCHES = 7.2


@dataclass(frozen=True, eq=False)
class Head:
    values: np.ndarray
    q: np.ndarray | None = None
    unit: str = ""  #: heads with one unit share a scale
    title: str = ""


@lru_cache(4)
def _painter(channels: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The electrodes' points, which pixels are coloured, and each one's weights."""
    points = np.array([on_disc(*electrodes.position(name) or (0, 0)) for name in channels])
    axis = (np.arange(_PIXELS) + 0.5) * _CELL / _PIXELS - _CELL / 2
    pixels = np.stack(np.meshgrid(axis, -axis), axis=-1)
    nearest = np.linalg.norm(pixels[:, :, None] - points, axis=-1).min(axis=-1)
    inside = (np.linalg.norm(pixels, axis=-1) < _HEAD) & (nearest < _REACH)
    spline = RBFInterpolator(points, np.eye(len(points)), kernel="linear", smoothing=1e-6)
    return points, inside, spline(pixels[inside])


def head_grid(
    heads: Sequence[Sequence[Head]],
    channels: Sequence[str],
    rows: Sequence[str] = (),
    *,
    label: str,
    sides: tuple[str, str] = ("L", "R"),
) -> Markup:
    points, inside, weights = _painter(tuple(channels))
    limits: dict[str, float] = {}
    for head in (head for row in heads for head in row):
        limits[head.unit] = max(limits.get(head.unit, 1e-9), np.nanmax(np.abs(head.values)))
    columns, gap = len(heads[0]), _GAP_PIXELS * any(row[0].title for row in heads[1:])
    pitch = _CELL * (1 + gap / _PIXELS)
    width, height, left = _CELL * columns, pitch * (len(heads) - 1) + _CELL, 3.0 if rows else 0.5
    scale = min(_INCHES / (width + left + 0.5), 0.125)  # inches a step
    top, bottom = 0.16 * (1 + heads[0][0].title.count("\n")) / scale + 0.4, 0.42 / scale
    inches = _INCHES, scale * (height + top + bottom)
    left += (_INCHES / scale - width - left) / 2

    def draw(figure: Figure) -> None:
        ax = figure.add_axes((0, 0, 1, 1), xlim=(-left, _INCHES / scale - left))
        ax.set_axis_off()
        image = np.full((len(heads), _PIXELS + gap, columns, _PIXELS, 4), 255, np.uint8)
        outlines, dots, levels = [], [], []
        for row, column in ((r, c) for r, own in enumerate(heads) for c in range(len(own))):
            head, middle, above = heads[row][column], _CELL * (column + 0.5), -pitch * row
            centre = np.array([middle, above - _CELL / 2])
            if head.title:
                ax.text(middle, above + 0.1, head.title, ha="center", va="bottom", size=8)
            shares = weights @ np.nan_to_num(head.values) / limits[head.unit] / 2 + 0.5
            image[row, :_PIXELS, column][inside] = colormaps[COLOURS](shares, bytes=True)
            outlines.append(_OUTLINE + centre)
            dots.append(points + centre)
            levels.append(np.ones(len(points)) if head.q is None else np.nan_to_num(head.q, nan=1))
        whole = image.reshape(-1, columns * _PIXELS, 4)[: -gap or None]
        ax.imshow(whole, extent=(0, width, -height, 0), interpolation="none", aspect="auto")
        ax.plot(*np.vstack(outlines).T, color="black", linewidth=1)
        at, q = np.vstack(dots), np.concatenate(levels)
        ax.plot(*at[q >= 0.05].T, "o", color="#222222", markersize=0.9, markeredgewidth=0)
        for chosen, colour in (((q < 0.05) & (q >= 0.01), "#999999"), (q < 0.01, "white")):
            size = 36 * scale
            ax.plot(*at[chosen].T, "o", mfc=colour, mec="black", markersize=size, mew=0.4)
        for row, title in enumerate(rows):
            ax.text(-1.2, -pitch * row - _CELL / 2, title, ha="center", va="center", rotation=90)
        for x, side in zip((1.2, _CELL - 1.2), sides, strict=True):
            ax.text(x, 0.8 - height, side, ha="center", va="center", size=7)
        for unit, limit in limits.items():
            own = [place for place, head in enumerate(heads[0]) if head.unit == unit]
            middle, span = _CELL * (np.mean(own) + 0.5), min(0.7 * len(own), 1.6) * _CELL
            box = (middle - span / 2, -height - 1.4, span, 0.7)
            colours = ScalarMappable(Normalize(-limit, limit), COLOURS)
            bar = figure.colorbar(
                colours, ax.inset_axes(box, transform=ax.transData), orientation="horizontal"
            )
            end = f"{float(f'{limit:.2g}'):g}"  # 120, not 1.2e+02
            bar.set_ticks([-limit, 0, limit], labels=[f"\u2212{end}", f"0 {unit}", end], size=7)
        ax.set(xlim=(-left, _INCHES / scale - left), ylim=(-height - bottom, top))

    return inline(draw, inches, label, layout=None)


def _outline() -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 61)
    ring = _HEAD * np.column_stack([np.sin(angles), np.cos(angles)])
    gap = [[np.nan, np.nan]]
    return np.vstack(
        [ring, gap, [[-0.6, _HEAD - 0.04], [0, _HEAD + 0.6], [0.6, _HEAD - 0.04]], gap]
    )


_OUTLINE = _outline()
