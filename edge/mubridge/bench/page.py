"""Results as one HTML page, with no script and nothing to fetch."""

import math
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

import jinja2

from mubridge.bench import wording
from mubridge.bench.figures import Entry, tabulate, tag
from mubridge.bench.result import Result, Timing

_LEAST = 0.01  # a logarithmic axis has no zero


class Axis(NamedTuple):
    """Logarithmic, between two powers of ten."""

    low: int
    high: int

    @classmethod
    def covering(cls, rows: Sequence[Sequence[Entry]]) -> "Axis":
        timings = [t for row in rows for _, f in row if isinstance(t := f.value, Timing)]
        least = min(t.p50_interval[0] or t.p50 for t in timings)
        low = math.floor(math.log10(max(least, _LEAST)))
        high = math.ceil(math.log10(max(_LEAST, *(t.worst for t in timings))))
        return cls(low, max(high, low + 1))

    def percent(self, value: float) -> float:
        share = (math.log10(max(value, _LEAST)) - self.low) / (self.high - self.low)
        return round(100 * min(max(share, 0), 1), 2)

    def ticks(self) -> list[tuple[float, str]]:
        values = [10.0**power for power in range(self.low, self.high + 1)]
        return [(self.percent(value), f"{value:,.12g}") for value in values]


def to_html(results: Sequence[Result]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.tests["timed"] = lambda row: isinstance(row[0].figure.value, Timing)
    template = resources.files("mubridge.bench").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        results=results,
        table=tabulate(results),
        computers=list(dict.fromkeys(map(wording.computer_name, results))),
        words=wording,
        axis_for=Axis.covering,
        tag=tag,
    )
