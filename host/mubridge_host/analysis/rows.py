"""Rows of the result tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mubridge_host.analysis import statistics
from mubridge_host.analysis.layout import Layout
from mubridge_host.analysis.people import EVERYONE
from mubridge_host.analysis.preparing import OUTLIER_RATIO
from mubridge_host.analysis.results import Section, Table
from mubridge_host.analysis.statistics import TTest

Row = dict[str, Any]


def title_of(*parts: str) -> str:
    return ", ".join(part for part in parts if part and part != EVERYONE)


def t_columns(test: TTest, index: Any = ()) -> Row:
    mean, margin = float(test.mean[index]), float(test.margin[index])
    bounds = {"low_95": mean - margin, "high_95": mean + margin}
    return {**bounds, "t": float(test.t[index]), "p": float(test.p[index])}


def with_q(rows: Sequence[Row], p: str = "p", q: str = "q") -> list[Row]:
    """The rows are one family of tests."""
    values = statistics.q_values(np.array([row[p] for row in rows], float))
    return [{**row, q: value} for row, value in zip(rows, values.tolist(), strict=True)]


def channel_rows(
    where: Mapping[str, Any], layout: Layout, test: TTest, index: Any, p: np.ndarray
) -> list[Row]:
    """One map's figures."""
    columns = zip(
        layout.shown, test.mean[index].tolist(), test.t[index].tolist(), p.tolist(), strict=True
    )
    return with_q(
        [{**where, "channel": c, "mean": mean, "t": t, "p": p} for c, mean, t, p in columns]
    )


def people_section(rows: Sequence[Row], method: str) -> Section:
    caption = (
        "Each person. A trial is incomplete if EEG around it is missing or marked as bad, and an "
        f"outlier if its range after cleaning is over {OUTLIER_RATIO:g} times that day's median."
    )
    return Section("People and method", [method, Table("people", rows, caption)])
