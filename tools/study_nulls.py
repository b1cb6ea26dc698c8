"""Runs the recipes on simulated cohorts with no effect, and counts their false discoveries.

With no effect every discovery is false, so the false discovery rate is the share of families of
tests that make any. It fails if that is significantly above the stated 5%.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import binom

from mubridge_host import study
from mubridge_host.analysis.statistics import FDR

_WHOSE = ("group", "condition")
#: For each table and q column, the columns whose values name a family.
FAMILIES = {
    "exoskeleton": {
        ("tests", "q"): (*_WHOSE, "movement"),
        ("channels", "q"): (*_WHOSE, "movement", "measure"),
        ("comparisons", "q"): ("first", "second"),
        ("comparisons", "spread_q"): ("first", "second"),
    },
    "ica-wavelet": {("ablation", "q"): ()},
    "navigation": {
        ("observation", "q"): (),
        ("tests", "q"): _WHOSE,
        ("channels", "q"): (*_WHOSE, "action", "phase", "band"),
    },
}


def discoveries(rows: Sequence[Mapping[str, Any]], q: str, family: Sequence[str]) -> list[bool]:
    """Whether each family has one."""
    found: dict[tuple[str, ...], bool] = defaultdict(bool)
    for row in rows:
        if not np.isnan(row.get(q, np.nan)):
            found[tuple(row[column] for column in family)] |= row[q] < FDR
    return list(found.values())


def null_cohort(
    recipe: str, people: int, seed: int, networks: bool = False
) -> dict[str, list[Any]]:
    tables = study(
        recipe, simulate=True, people=people, effect=0, seed=seed, networks=networks
    ).tables
    found: dict[str, list[Any]] = {
        f"{table}, {q}": discoveries(tables.get(table, []), q, family)
        for (table, q), family in FAMILIES[recipe].items()
    }
    gains = [row["accuracy_percent"] - row["chance_percent"] for row in tables["accuracy"]]
    return {**found, "accuracy": gains}


def report(recipe: str, people: int, cohorts: int, jobs: int, networks: bool) -> Iterator[bool]:
    runs = (delayed(null_cohort)(recipe, people, seed, networks) for seed in range(cohorts))
    results: list[Any] = list(Parallel(jobs)(runs))
    print(f"{recipe}: {cohorts} cohorts of {people}")
    for name in results[0]:
        values = [value for result in results for value in result[name]]
        if name == "accuracy":
            print(
                f"  accuracy above chance: {np.mean(values):+.1f} points over {len(values)} scores"
            )
        elif values:
            print(f"  {name}: {sum(values)} of {len(values)} families, {np.mean(values):.1%}")
            yield bool(binom.sf(sum(values) - 1, len(values), FDR) > 0.01)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipes", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--cohorts", type=int, default=30)
    parser.add_argument("--people", type=int, nargs="+", default=[9, 1])
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--networks", action="store_true")
    given = parser.parse_args()
    held = [
        holds
        for recipe in given.recipes
        for people in given.people
        for holds in report(recipe, people, given.cohorts, given.jobs, given.networks)
    ]
    raise SystemExit(0 if all(held) else "False discoveries are above the stated rate.")


if __name__ == "__main__":
    main()
