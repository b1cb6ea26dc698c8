"""The geometry of the progress charts, which templates/charts.html draws."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from mubridge_host.station.progress import Progress, Totals

LEFT, RIGHT, TOP, BOTTOM = 42, 352, 10, 160  # in a 360 by 186 drawing
_MOST_DATES = 5


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    stacked: bool
    ticks: list[tuple[float, str]]
    dates: list[tuple[float, date]]
    slot: float  #: the width that each point has
    #: For each name, (x, y, y of the bar's foot) of each point that has a value.
    series: dict[str, list[tuple[float, float, float]]]


def progress_charts(progress: Progress) -> list[Chart]:
    points, each = progress.points(), "day" if progress.is_daily else "week"
    repetitions = {
        "Brain-triggered": lambda t: t.brain,
        "Assisted": lambda t: t.assisted,
        "Passive": lambda t: t.passive,
    }
    detection = {"Cued": lambda t: t.cued.hit_percent, "Chance": lambda t: t.cued.chance_percent}
    rhythms = {
        "Opposite side": lambda t: t.opposite_db,
        "Same side": lambda t: t.same_db,
        "Chance": lambda t: t.chance_db,
    }
    feeling = {"Pain": lambda t: t.pain, "Fatigue": lambda t: t.fatigue}
    return [
        _chart("Repetitions", f"Movements each {each}.", points, repetitions, 4, stacked=True),
        _chart("Hit rate", "Percent of cues, and of catch trials.", points, detection, 100),
        _chart("Desynchronisation", "8 to 30 Hz power in dB. Lower is stronger.", points, rhythms),
        _chart("Pain and fatigue", f"The worst of each {each}, out of 10.", points, feeling, 10),
    ]


def _chart(
    title: str,
    note: str,
    points: Sequence[tuple[date, Totals]],
    readers: Mapping[str, Callable[[Totals], float | None]],
    least_top: float = 1,
    stacked: bool = False,
) -> Chart:
    feet = [0.0] * len(points)
    spans: dict[str, list[tuple[int, float, float]]] = {name: [] for name in readers}
    for name, read in readers.items():
        for index, (_, totals) in enumerate(points):
            if (value := read(totals)) is not None:
                spans[name].append((index, feet[index] + value, feet[index]))
                feet[index] += value * stacked
    values = [0, least_top, *(head for own in spans.values() for _, head, _ in own)]
    ticks = _round_ticks(min(values), max(values))
    slot = (RIGHT - LEFT) / len(points)

    def x(index: int) -> float:
        return round(LEFT + slot * (index + 0.5), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - ticks[0]) / (ticks[-1] - ticks[0]), 1)

    stride = math.ceil(len(points) / _MOST_DATES)
    return Chart(
        title,
        note,
        stacked,
        [(y(tick), f"{tick:g}") for tick in ticks],
        [(x(index), points[index][0]) for index in range(stride // 2, len(points), stride)],
        slot,
        {name: [(x(i), y(head), y(foot)) for i, head, foot in own] for name, own in spans.items()},
    )


def _round_ticks(low: float, high: float) -> list[float]:
    least = (high - low) / 5
    power = 10 ** math.floor(math.log10(least))
    step = next(power * times for times in (1, 2, 5, 10) if power * times >= least)
    return [step * count for count in range(math.floor(low / step), math.ceil(high / step) + 1)]
