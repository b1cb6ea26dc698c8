"""Held-out predictions, as each person's accuracy and a cohort's."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from mubridge_host.analysis import figures, statistics
from mubridge_host.analysis.results import Picture, Table
from mubridge_host.analysis.rows import Row, t_columns, title_of
from mubridge_host.scoring import wilson_interval

EEGNET = "EEGNet"


class Scores:
    """A setting is the values of `columns`, such as a group, a condition and a model."""

    def __init__(self, *columns: str) -> None:
        self._columns = columns
        self._rows: dict[tuple[str, ...], dict[str, Row]] = {}

    def add(
        self, setting: tuple[str, ...], person: str, labels: np.ndarray, predicted: np.ndarray
    ) -> None:
        self._rows.setdefault(setting, {})[person] = {
            "trials": len(labels),
            "correct": int((labels == predicted).sum()),
            "accuracy_percent": 100 * float((labels == predicted).mean()),
            "chance_percent": 100 * float(np.bincount(labels).max() / len(labels)),
        }

    @property
    def settings(self) -> list[tuple[str, ...]]:
        return list(self._rows)

    def accuracies(self, setting: tuple[str, ...]) -> dict[str, float]:
        return {name: row["accuracy_percent"] for name, row in self._rows.get(setting, {}).items()}

    def mean(self, setting: tuple[str, ...]) -> float:
        return float(np.mean([*self.accuracies(setting).values()] or [np.nan]))

    def gain(self, setting: tuple[str, ...], over: tuple[str, ...]) -> Row:
        """A paired t-test over people, in points."""
        ours, others = self.accuracies(setting), self.accuracies(over)
        test = statistics.against_zero(np.array([ours[n] - others[n] for n in ours if n in others]))
        return {"points": float(test.mean), **t_columns(test)}

    def parts(self) -> list[Table | Picture]:
        caption = (
            "Held-out accuracy: the mean over people, with its 95% interval. For one person, or "
            "people who score alike, it is Wilson's, over trials. Chance is the share of the "
            "commonest class."
        )
        each = [
            {"person": person, **self._named(setting), **row}
            for setting, people in self._rows.items()
            for person, row in people.items()
        ]
        values = [np.array([*self.accuracies(setting).values()]) for setting in self._rows]
        label = "Each person's accuracy, with the mean and SD. The dashed line is chance."
        names = [title_of(*setting) for setting in self._rows]
        summary = list(map(self._summary, self._rows))
        chance = [row["chance_percent"] for row in summary]
        draw = partial(figures.strip_figure, values, names, "Accuracy (%)", chance, label)
        return [
            Table("accuracy", summary, caption, is_printed=True),
            Picture("accuracy", draw, label),
            Table("accuracy-each-person", each),
        ]

    def _named(self, setting: tuple[str, ...]) -> Row:
        return dict(zip(self._columns, setting, strict=True))

    def _summary(self, setting: tuple[str, ...]) -> Row:
        rows = list(self._rows[setting].values())
        values = np.array([row["accuracy_percent"] for row in rows])
        mean, margin = values.mean(), statistics.against_zero(values).margin
        bounds = np.clip([mean - margin, mean + margin], 0, 100)
        if np.isnan(margin):
            correct, trials = (sum(row[key] for row in rows) for key in ("correct", "trials"))
            bounds = 100 * np.array(wilson_interval(correct, trials))
        return {
            **self._named(setting),
            "people": len(rows),
            "accuracy_percent": float(mean),
            "sd": float(statistics.deviation(values)),
            "low_95_percent": float(bounds[0]),
            "high_95_percent": float(bounds[1]),
            "chance_percent": float(np.mean([row["chance_percent"] for row in rows])),
        }


def published_table(rows: Sequence[Mapping[str, Any]]) -> Table:
    caption = (
        "Ours beside the published figures, which are the study's own and are given for reference. "
        "Where the data are not the same, a difference says nothing about either."
    )
    return Table("published", rows, caption, is_printed=True)


def other_data(is_simulated: bool) -> str:
    return "no: simulated" if is_simulated else "no: other recordings"
