"""Components, signals before and after cleaning, CSP patterns and the LDA projection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from mubridge import electrodes
from mubridge_host.analysis.figures import PALETTE
from mubridge_host.analysis.heads import Head, head_grid
from mubridge_host.analysis.responses import SIDES
from mubridge_host.analysis.results import Picture
from mubridge_host.audit.features import nearest_the_eyes
from mubridge_host.cleaning.ica import Ica
from mubridge_host.cleaning.wavelets import denoise
from mubridge_host.report.svg import inline

_IN_A_ROW = 8


@dataclass(frozen=True, eq=False)
class Example:
    person: str
    ica: Ica
    #: A held-out epoch: as it was, after ICA, and after the wavelets too.
    stages: tuple[np.ndarray, ...]
    rate_hz: float

    @classmethod
    def of(cls, person: str, ica: Ica, epochs: np.ndarray, rate_hz: float) -> "Example":
        """The epoch that ICA changes most."""
        cleaned = ica.matrix @ epochs
        most = np.square(cleaned - epochs).sum(axis=(1, 2)).argmax()
        stages = epochs[most].copy(), cleaned[most].copy(), denoise(cleaned[most], rate_hz)
        return cls(person, ica, stages, rate_hz)


def pictures(
    example: Example,
    channels: Sequence[str],
    patterns: np.ndarray,
    held_out: Mapping[str, np.ndarray],
    labels: np.ndarray,
    start_s: float,
) -> list[Picture]:
    before_after = f"The held-out epoch of {example.person} that ICA changes most."
    projected = "Held-out trials on LDA's axis. Those right of the line are decoded as right."
    drawn = [
        Picture(
            "before-after",
            partial(_signals, example, channels, start_s, before_after),
            before_after,
        ),
        Picture("projection", partial(_projection, held_out, labels, projected), projected),
    ]
    rows = [row for row, name in enumerate(channels) if electrodes.position(name)]
    if len(rows) < 3:
        return drawn
    placed = [channels[row] for row in rows]

    def maps(columns: np.ndarray, titles: Sequence[str], label: str) -> Markup:
        """Signs and sizes are arbitrary, so each map's largest value is made 1."""
        peaks = columns[np.abs(columns).argmax(axis=0), range(columns.shape[1])]
        heads = [
            Head(each, title=title) for each, title in zip((columns / peaks).T, titles, strict=True)
        ]
        grid = [heads[first : first + _IN_A_ROW] for first in range(0, len(heads), _IN_A_ROW)]
        return head_grid(grid, placed, label=label)

    mixing, rejected = example.ica.mixing[rows], example.ica.rejected
    titles = [f"{n + 1} {rejected.get(n, '')}".strip() for n in range(mixing.shape[1])]
    scaled = "Each map is scaled to its largest value."
    components = (
        f"The components of {example.person} in the first fold; those named are removed. {scaled}"
    )
    learnt = f"The CSP patterns of all people together, in the first fold. {scaled}"
    half = patterns.shape[1] // 2
    weaker = [f"weaker for {SIDES[index >= half]}" for index in range(patterns.shape[1])]
    return [
        Picture("components", partial(maps, mixing, titles, components), components),
        drawn[0],
        Picture("patterns", partial(maps, patterns[rows], weaker, learnt), learnt),
        drawn[1],
    ]


def _signals(example: Example, channels: Sequence[str], start_s: float, label: str) -> Markup:
    names = [
        *nearest_the_eyes(channels)[:1],
        *electrodes.shared(channels, ("C3", "C4")),
    ] or channels[:3]

    def draw(figure: Figure) -> None:
        spacing = {"left": 0.1, "right": 0.99, "top": 0.9, "bottom": 0.14, "hspace": 0.15}
        axes = figure.subplots(len(names), sharex=True, squeeze=False, gridspec_kw=spacing)[:, 0]
        times_s = start_s + np.arange(example.stages[0].shape[1]) / example.rate_hz
        looks = {"before": "#aaaaaa", "after ICA": PALETTE[1], "after the wavelets too": PALETTE[0]}
        for ax, name in zip(axes, names, strict=True):
            for stage, (title, colour) in zip(example.stages, looks.items(), strict=True):
                ax.plot(
                    times_s, stage[channels.index(name)], color=colour, linewidth=0.7, label=title
                )
            ax.set(ylabel=f"{name[:12]} (µV)")
        axes[0].legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 0.95))
        axes[-1].set(xlabel="Time from the cue (s)", xlim=times_s[[0, -1]])

    return inline(draw, (7.2, 3.4), label, layout=None)


def _projection(held_out: Mapping[str, np.ndarray], labels: np.ndarray, label: str) -> Markup:
    def draw(figure: Figure) -> None:
        spacing = {"left": 0.08, "right": 0.99, "top": 0.88, "bottom": 0.22}
        axes = figure.subplots(1, len(held_out), squeeze=False, gridspec_kw=spacing)[0]
        for ax, (fitted, scores) in zip(axes, held_out.items(), strict=True):
            limit = np.percentile(np.abs(scores), 98) or 1
            edges = np.linspace(-limit, limit, 31)
            for index, side in enumerate(SIDES):
                counts = np.histogram(scores[labels == index].clip(-limit, limit), edges)[0]
                ax.stairs(counts, edges, fill=True, alpha=0.55, color=PALETTE[index], label=side)
            ax.axvline(0, color="black", linewidth=0.8)
            ax.set(title=fitted.capitalize(), xlabel="Log odds of right")
        axes[0].set(ylabel="Trials")
        axes[0].legend(frameon=False, title="Cued")

    return inline(draw, (7.2, 2.2), label, layout=None)
