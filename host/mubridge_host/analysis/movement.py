"""A cohort's responses to movement, as tests, tables and figures."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import combinations

import numpy as np

from mubridge_host.analysis import figures, heads, responses, statistics
from mubridge_host.analysis.layout import MIDLINE
from mubridge_host.analysis.people import Person
from mubridge_host.analysis.preparing import Account, Preparation
from mubridge_host.analysis.responses import MEASURES, SLOW_WAVE, Kind, Response
from mubridge_host.analysis.results import Picture, Section, Table
from mubridge_host.analysis.rows import (
    Row,
    channel_rows,
    people_section,
    t_columns,
    title_of,
    with_q,
)
from mubridge_host.analysis.sample import PEOPLE, Sample, contrast

CONTRALATERAL, IPSILATERAL, DIFFERENCE = "Cc", "Ci", "Cc-Ci"
_HEADLINES = (SLOW_WAVE, "mu during", "beta during")
_BRIEF = ("group", "condition", "movement", "measure", "site", "mean", "sd", "unit", "n", "q")
_UNITS = {measure: "µV" if measure == SLOW_WAVE else "dB" for measure in MEASURES}
_METHOD = (
    "{cleaning} Epochs run from -3 to 6 s at 200 Hz. "
    "Potentials are filtered to 0.01-10 Hz, and the slow wave is their mean over "
    "0.4-1.9 s against -2 to 0 s. Power is from complex Morlet wavelets (bandwidth 1.5, centre 1 "
    "Hz) on 0.5-40 Hz, averaged over trials and then over a region, in dB against -2.5 to -0.5 s. "
    "Left-hand trials are mirrored, so that {left} becomes contralateral (Cc) and {right} "
    "ipsilateral (Ci). Tests are two-tailed t-tests, with Benjamini-Hochberg q-values."
)


@dataclass
class _Pool:
    values: Sample = field(default_factory=Sample)
    curves: Sample = field(default_factory=Sample)
    summed_db: np.ndarray | float = 0.0

    @property
    def power_db(self) -> np.ndarray:
        return np.asarray(self.summed_db) / len(self.values.means)


def _title(kind: Kind) -> str:
    return title_of(kind.group, kind.condition, kind.movement)


class Movement:
    def __init__(self, preparation: Preparation) -> None:
        self._layout, self._cleaning = preparation.layout, preparation.description
        self._people: list[Row] = []
        self._pools: dict[Kind, _Pool] = {}

    def add(self, person: Person, account: Account, own: Mapping[Kind, Response]) -> None:
        self._people.append(account.row(person))
        for kind, response in own.items():
            pool = self._pools.setdefault(kind, _Pool())
            pool.values.add(person.name, response.values)
            pool.curves.add(person.name, response.curves)
            pool.summed_db = pool.summed_db + response.power_db
        self._pools = dict(sorted(self._pools.items()))

    def tests(self) -> list[Row]:
        return [row for kind in self._pools for row in with_q(list(self._test_sites(kind)))]

    def sections(self) -> list[Section]:
        headlines = [row for row in self.tests() if row["measure"] in _HEADLINES]
        summary = Table(
            "summary",
            [{column: row[column] for column in _BRIEF} for row in headlines],
            "The main figures. Bold rows have q < 0.05. Negative dB is desynchronisation.",
            is_printed=True,
        )
        tests = Table(
            "tests",
            self.tests(),
            "Every measure against zero. The tests of one group, condition and movement are a "
            "family.",
        )
        comparisons = Table(
            "comparisons",
            [row for pair in combinations(self._pools, 2) for row in self._compare(*pair)],
            "The first less the second, and how much people differ in each. Each pair is a family. "
            "Spreads are compared by Pitman and Morgan's test if paired, or else by the F test.",
        )
        left, right = self._layout.hand_sites
        method = _METHOD.format(cleaning=self._cleaning, left=left, right=right)
        return [
            Section("Slow waves and desynchronisation", [summary, *self._spread()]),
            *(self._pictures(number, kind) for number, kind in enumerate(self._pools, 1)),
            Section("Tests", [tests, comparisons, *self._long_tables()]),
            people_section(self._people, method),
        ]

    def _sites(self, kind: Kind) -> dict[str, int]:
        pair = self._layout.hand_sites
        names = (CONTRALATERAL, IPSILATERAL) if kind.is_mirrored else pair
        return dict(zip(names, map(self._layout.shown.index, pair), strict=True))

    def _site_values(self, kind: Kind, values: np.ndarray) -> Iterator[tuple[str, str, np.ndarray]]:
        """Each tested measure and site, from (..., measures, channels)."""
        shown, sites = self._layout.shown, self._sites(kind)
        for index, measure in enumerate(MEASURES):
            own = {site: values[..., index, row] for site, row in sites.items()}
            if kind.is_mirrored:
                own[DIFFERENCE] = own[CONTRALATERAL] - own[IPSILATERAL]
            elif "Cz" in shown:
                own["Cz"] = values[..., index, shown.index("Cz")]
            if measure.startswith("theta") and MIDLINE in shown:
                own[MIDLINE] = values[..., index, shown.index(MIDLINE)]
            yield from ((measure, site, value) for site, value in own.items())

    def _test_sites(self, kind: Kind) -> Iterator[Row]:
        sample = self._pools[kind].values
        for measure, site, values in self._site_values(kind, sample.observations):
            yield {
                **asdict(kind),
                "measure": measure,
                "site": site,
                "mean": float(values.mean()),
                "sd": float(statistics.deviation(values)),
                "unit": _UNITS[measure],
                "n": sample.size,
                **t_columns(statistics.against_zero(values)),
            }

    def _compare(self, first: Kind, second: Kind) -> list[Row]:
        same_condition = first.condition == second.condition
        same_movement = first.movement == second.movement
        both_mirrored = first.is_mirrored and second.is_mirrored
        alike = same_condition or (first.group == second.group and same_movement)
        pair = contrast(self._pools[first].values, self._pools[second].values)
        if not (pair and alike and (both_mirrored or same_movement)):
            return []
        rows, test = [], pair.test
        for index, measure in enumerate(MEASURES):
            for site, channel in self._sites(first).items():
                one, other = pair.first[:, index, channel], pair.second[:, index, channel]
                row = {
                    "first": _title(first),
                    "second": _title(second),
                    "measure": measure,
                    "site": site,
                    "difference": float(test.mean[index, channel]),
                    "unit": _UNITS[measure],
                    "test": "paired" if pair.is_paired else f"Welch, {pair.across}",
                    **t_columns(test, (index, channel)),
                    "q": np.nan,
                }
                if pair.across == PEOPLE:
                    row["first_sd"] = float(statistics.deviation(one))
                    row["second_sd"] = float(statistics.deviation(other))
                    row["spread_p"] = statistics.spread_p(one, other, pair.is_paired)
                rows.append(row)
        rows = with_q(rows)
        return with_q(rows, "spread_p", "spread_q") if pair.across == PEOPLE else rows

    def _spread(self) -> list[Picture]:
        kinds = [
            k for k, pool in self._pools.items() if k.is_mirrored and pool.values.across == PEOPLE
        ]
        if not kinds:
            return []
        site = self._sites(kinds[0])[CONTRALATERAL]
        values = [self._pools[kind].values.observations[:, 0, site] for kind in kinds]
        names, zeros = list(map(_title, kinds)), [0.0] * len(kinds)
        caption = "How much people differ: each one's slow wave at Cc, with the mean and SD."
        draw = partial(figures.strip_figure, values, names, "Slow wave at Cc (µV)", zeros, caption)
        return [Picture("spread", draw, caption)]

    def _pictures(self, number: int, kind: Kind) -> Section:
        pool, title, sites = self._pools[kind], _title(kind), self._sites(kind)
        curves = statistics.against_zero(pool.curves.observations)
        regions, label = responses.regions(kind.condition), f"Potentials and power: {title}"
        response = partial(figures.response_figure, curves, pool.power_db, [*sites], regions, label)
        test = statistics.against_zero(pool.values.observations)
        spans = [responses.SLOW_WAVE_S, *(region.seconds for region in regions)]
        row = [
            heads.Head(mean, statistics.q_values(p), _UNITS[name], f"{name}\n{a:g}\u2013{b:g} s")
            for name, (a, b), mean, p in zip(MEASURES, spans, test.mean, test.p, strict=True)
        ]
        sides = ("contra", "ipsi") if kind.is_mirrored else ("L", "R")
        maps = partial(
            heads.head_grid, [row], self._layout.shown, label=f"Maps: {title}", sides=sides
        )
        means = f"Means of {pool.values.size}"
        curves_caption = (
            f"{means}. Bands are 95% intervals, and the slow wave's window is shaded. Boxes are "
            "the six regions; blue is desynchronisation."
        )
        return Section(
            title[:1].upper() + title[1:],
            [
                Picture(f"response-{number}", response, curves_caption),
                Picture(f"maps-{number}", maps, f"{means}, seen from above. {heads.MARKS}"),
            ],
        )

    def _long_tables(self) -> Iterator[Table]:
        for name, rows in (
            ("each-person", self._person_rows),
            ("channels", self._channel_rows),
            ("potentials", self._potential_rows),
            ("power", self._power_rows),
        ):
            yield Table(name, [row for kind in self._pools for row in rows(kind)])

    def _person_rows(self, kind: Kind) -> Iterator[Row]:
        sample = self._pools[kind].values
        for person, means in sample.means.items():
            who = {"person": person, **asdict(kind), "trials": sample.trials[person]}
            for measure, site, value in self._site_values(kind, means):
                where = {**who, "measure": measure, "site": site}
                yield {**where, "value": float(value), "unit": _UNITS[measure]}

    def _channel_rows(self, kind: Kind) -> Iterator[Row]:
        test = statistics.against_zero(self._pools[kind].values.observations)
        for index, measure in enumerate(MEASURES):
            where = {**asdict(kind), "measure": measure, "unit": _UNITS[measure]}
            yield from channel_rows(where, self._layout, test, index, test.p[index])

    def _potential_rows(self, kind: Kind) -> Iterator[Row]:
        test = statistics.against_zero(self._pools[kind].curves.observations)
        curves = np.stack([test.mean, test.mean - test.margin, test.mean + test.margin], axis=1)
        return self._timed(kind, responses.CURVE_TIMES_S, ("mean_uv", "low_95", "high_95"), curves)

    def _power_rows(self, kind: Kind) -> Iterator[Row]:
        names = [f"db_at_{hertz:g}_hz" for hertz in responses.MAP_HZ]
        return self._timed(kind, responses.TIMES_S, names, self._pools[kind].power_db)

    def _timed(
        self, kind: Kind, times_s: np.ndarray, names: Sequence[str], values: np.ndarray
    ) -> Iterator[Row]:
        """From (sites, names, times)."""
        for site, own in zip(self._sites(kind), values, strict=True):
            where = {**asdict(kind), "site": site}
            for time_s, cells in zip(times_s.tolist(), own.T.tolist(), strict=True):
                yield {**where, "time_s": time_s, **dict(zip(names, cells, strict=True))}
