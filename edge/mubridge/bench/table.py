"""Results as CSV: a row for each figure of each result."""

import csv
import io
from collections.abc import Sequence

from mubridge.bench.figures import figures, tag
from mubridge.bench.result import Result, Timing
from mubridge.bench.wording import conditions
from mubridge.spreadsheet import as_text

_TIMING = ("p50", "p50_low", "p50_high", "p99", "p99_low", "p99_high", "worst", "count")
_CONDITIONS = {
    "computer": "Computer",
    "power_mode": "Power mode",
    "clock": "Clock",
    "versions": "Versions",
    "measured": "Measured",
}
COLUMNS = (
    *("result", "bundle", "model", "figure", "origin", "unit", "value"),
    *(*_TIMING, "bundle_sha256", *_CONDITIONS),
)


def to_csv(results: Sequence[Result]) -> str:
    text = io.StringIO()
    # The quotes keep a name whole where the spreadsheet splits at semicolons.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(COLUMNS)
    for index, result in enumerate(results):
        known = [result.bundle_sha256, *map(conditions(result).get, _CONDITIONS.values())]
        for figure in figures(result):
            row = [tag(index), result.bundle, result.model, figure.key, figure.origin, figure.unit]
            writer.writerow(map(as_text, [*row, *_numbers(figure.value), *known]))
    return "\ufeff" + text.getvalue()  # Excel needs the mark


def _numbers(value: Timing | float) -> list[float | None]:
    if not isinstance(value, Timing):
        return [value, *[None] * len(_TIMING)]
    percentiles = value.p50, *value.p50_interval, value.p99, *value.p99_interval
    return [None, *percentiles, value.worst, value.count]
