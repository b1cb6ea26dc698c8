"""Cues hit against unwanted commands, as the policy's threshold loosens."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from mubridge_host.report.svg import inline

_LEAST_SHOWN = 5.0  # unwanted commands a minute


def curve_figure(
    points: Sequence[Mapping[str, Any]], own: Mapping[str, Any], budget: float | None
) -> Markup:
    """`own` is the bundle's control score, and `budget` is in unwanted commands a minute."""
    rate, share = _place(own)
    reached = f"This bundle: {share:.0%} hit at {rate:.1f} a minute"

    def draw(figure: Figure) -> None:
        ax = figure.subplots()
        rates, shares = np.transpose(sorted(map(_place, points)))
        # With few cues the points zigzag, so the line is the most hits within each rate.
        ax.step(rates, np.maximum.accumulate(shares), where="post", color="#2166ac", label="Best")
        ax.plot(rates, shares, "o", color="#2166ac", mfc="white", ms=4, label="Each threshold")
        if budget is not None:
            ax.axvline(budget, color="black", linestyle="--", label=f"Budget: {budget:g} a minute")
        ax.plot(rate, share, "*", color="#b2182b", mec="black", ms=15, label=reached, clip_on=False)
        # The loose end is of no use to anyone, and would crowd the rest against the axis.
        widest = max(min(max(rates), _LEAST_SHOWN), 2 * (budget or 1), 1.5 * rate)
        ax.set(xlim=(-0.02 * widest, 1.03 * widest), ylim=(-0.02, 1.03))
        ax.set(xlabel="Unwanted commands a minute", ylabel="Cues hit")
        ax.yaxis.set_major_formatter(PercentFormatter(1))
        ax.grid(color="#dddddd")
        figure.legend(loc="outside upper center", ncols=4, frameon=False)

    return inline(draw, (8, 3.6), f"Cues hit against unwanted commands. {reached}")


def _place(score: Mapping[str, Any]) -> tuple[float, float]:
    return score["unwanted_per_minute"], score["hits"] / score["cues"]
