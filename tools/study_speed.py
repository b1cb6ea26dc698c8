"""Each study beside a plain MNE script that does the same: time, memory, and every number."""

import csv
import math
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median_low

import click

from processes import measure

RECIPES = ("navigation", "ica-wavelet", "exoskeleton")
REAL_RUNS = {"ica-wavelet": (4, 8, 12), "exoskeleton": (3, 7, 11)}
LEAST_RATIO = 2
MICROVOLTS, DECIBELS, USUAL = "µV", "dB", "µV or dB, the median person"
T, Q, COUNTS = "t", "p and q", "components and outliers"
EACH, MEAN, GAIN_Q = "accuracy, each person", "accuracy, mean", "p and q of accuracy"
_AFTER_ICA = "after ICA, "
CONFUSION = f"{_AFTER_ICA}confusion"
#: The most that may differ. Accuracy is in points, t is relative past 1, and CSV holds six digits.
ROUNDING = {
    MICROVOLTS: 0.005, DECIBELS: 0.001, USUAL: 0.001, T: 0.02, Q: 0.001, COUNTS: 1e-5,
    EACH: 1e-3, MEAN: 1e-3, GAIN_Q: 1e-5,
}  # fmt: skip
#: Where FastICA does not converge, rounding moves its result, in MNE too. Accuracies that ICA does
#: not touch are still held to rounding.
WITH_ICA = ROUNDING | {
    MICROVOLTS: 0.2, DECIBELS: 0.05, USUAL: 0.005, T: 0.1, Q: 0.05, CONFUSION: 5,
    _AFTER_ICA + EACH: 5, _AFTER_ICA + MEAN: 1.5, _AFTER_ICA + GAIN_Q: math.inf,
}  # fmt: skip
#: With fewer in a group, people can agree by chance, and then ICA's least change moves t far.
_FEWEST_FOR_T = 8

_NETWORKS = ("EEGNet", "hierarchy")
_KEYS = (
    "person", "group", "condition", "movement", "fitted", "cleaning", "against", "model", "folds",
    "classes", "phase", "action", "band", "measure", "site", "channel", "first", "second", "cued",
    "setting", "time_s", "unit",
)  # fmt: skip
#: The recipes' tables that no script makes.
_OURS_ALONE = ("published", "summary", "snr", "audit")
Row = dict[str, str]


def link_people(data: Path, recipe: str, people: int | None, folder: Path) -> Path:
    """A PhysioNet folder of the first people who have the recipe's runs."""
    found = [
        [person / f"{person.name}R{run:02d}.edf" for run in REAL_RUNS[recipe]]
        for person in sorted((data / "eegmmidb").glob("S???"))
    ]
    for paths in [paths for paths in found if all(map(Path.exists, paths))][:people]:
        (folder / paths[0].parent.name).mkdir(parents=True)
        for path in paths:
            (folder / path.parent.name / path.name).symlink_to(path.resolve())
    return folder


def _read(path: Path) -> list[Row]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def _group_sizes(ours: Path) -> Counter[str | None]:
    return Counter(row.get("group") for row in _read(ours / "people.csv"))


def _paired(ours: Path, plain: Path, table: str) -> Iterator[tuple[Row, Row]]:
    """Every row has its like on the other side, but for the two kinds that no script makes."""
    theirs = _read(plain / f"{table}.csv")
    mine = [
        row
        for row in _read(ours / f"{table}.csv")
        if "Q31" not in row.get("model", "") and row.get("test") != "Welch, trials"
    ]
    keys = [key for key in _KEYS if not theirs or key in theirs[0]]
    first, second = (
        {
            tuple(float(row[k]) if k == "time_s" else row[k] for k in keys if k in row): row
            for row in rows
        }
        for rows in (mine, theirs)
    )
    if first.keys() != second.keys() or len(first) < len(mine):
        odd = list(first.keys() ^ second.keys())[:3]
        raise click.ClickException(f"The two {table} tables have different rows, such as {odd}.")
    return ((row, second[key]) for key, row in first.items())


def _kind(table: str, column: str, row: Row) -> str:
    # The ablation's q-values are one family, so ICA's rows move them all.
    after = _AFTER_ICA * ("ICA" in row.get("cleaning", "") or (table, column) == ("ablation", "q"))
    if table in ("ablation", "observation"):
        return after + (MEAN if column == "points" else GAIN_Q)
    if table.startswith("accuracy"):
        return after + (MEAN if table == "accuracy" else EACH)
    if table in ("confusion", "people"):
        return CONFUSION if table == "confusion" else COUNTS
    if column in ("t", "p", "q", "spread_p", "spread_q"):
        return T if column == "t" else Q
    return MICROVOLTS if table == "potentials" else row.get("unit", DECIBELS)


def differences(ours: Path, plain: Path) -> dict[str, float]:
    """The largest in each kind of number, over every table. The networks' rows are left out."""
    lone = {group for group, size in _group_sizes(ours).items() if size == 1}
    tables = {path.stem for folder in (ours, plain) for path in folder.glob("*.csv")}
    largest: dict[str, float] = defaultdict(float)
    by_person: dict[str, float] = defaultdict(float)
    for table in sorted(tables - {*_OURS_ALONE}):
        for mine, theirs in _paired(ours, plain, table):
            if any(name in mine.get("model", mine.get("setting", "")) for name in _NETWORKS):
                continue
            for column in theirs.keys() - {*_KEYS}:
                one, other = float(mine[column] or "nan"), float(theirs[column] or "nan")
                # For a group of one the recipes test over trials, and the scripts do not.
                if math.isnan(other) and (math.isnan(one) or mine.get("group") in lone):
                    continue
                kind = _kind(table, column, mine)
                apart = abs(one - other) / (max(1, abs(other)) if kind == T else 1)
                largest[kind] = max(largest[kind], math.inf if math.isnan(apart) else apart)
                if table == "each-person":
                    by_person[mine["person"]] = max(by_person[mine["person"]], apart)
    if by_person:
        largest[USUAL] = median_low(by_person.values())
    return dict(largest)


def too_far(found: Mapping[str, float], allowed: Mapping[str, float]) -> list[str]:
    return [
        f"{kind} differs by {apart:.2g}, and {allowed[kind]:g} is allowed"
        for kind, apart in found.items()
        if apart > allowed[kind]
    ]


def race(recipe: str, folder: Path, output: Path, ica: bool, networks: bool) -> list[str]:
    """Prints the comparison, and returns what falls short."""
    ours, plain, options = output / "ours", output / "plain", ["--no-ica"] * (not ica)
    command = [Path(sys.executable).with_name("mubridge"), "study", recipe, folder, "-o", ours]
    script = [sys.executable, "-m", f"plain_mne.{recipe.replace('-', '_')}", folder, plain]
    mine = measure([*command, "--networks" if networks else "--no-networks", *options])
    theirs = measure([*script, *["--networks"] * networks, *options])
    for name, cost in (("mubridge", mine), ("plain MNE", theirs)):
        seconds = f"{cost.cpu_s:7.1f} s CPU {cost.wall_s:7.1f} s wall"
        click.echo(f"  {name:10} {seconds} {cost.megabytes:6.0f} MB")
    ratio = theirs.cpu_s / mine.cpu_s
    click.echo(
        f"  {ratio:.2f} times as fast by CPU, and {theirs.wall_s / mine.wall_s:.2f} by the clock"
    )
    found, allowed = differences(ours, plain), WITH_ICA if ica else ROUNDING
    if ica and min(_group_sizes(ours).values()) < _FEWEST_FOR_T:
        allowed = allowed | {T: math.inf, Q: math.inf}
    click.echo("  The largest differences:")
    for kind in filter(found.__contains__, allowed):
        limit = f"at most {allowed[kind]:g}" if allowed[kind] < math.inf else "not checked"
        click.echo(f"    {kind}: {found[kind]:.2g} ({limit})")
    for row, other in _paired(ours, plain, "accuracy"):
        if row["model"] in _NETWORKS:
            name = ", ".join(row[key] for key in _KEYS if key in other)
            one, two = (float(each["accuracy_percent"]) for each in (row, other))
            click.echo(f"  {name}: ours {one:.1f}%, braindecode's {two:.1f}%")
    return too_far(found, allowed) + [f"it is {ratio:.2f} times as fast"] * (ratio < LEAST_RATIO)


@click.command()
@click.argument("recipes", nargs=-1, type=click.Choice(RECIPES))
@click.option("--data", envvar="MUBRIDGE_DATA", type=click.Path(exists=True, path_type=Path))
@click.option("--people", type=click.IntRange(1), help="[default: all, or the simulation's own]")
@click.option("--simulate", is_flag=True, help="Use simulated people, as navigation always does.")
@click.option("--ica/--no-ica", default=True, help="Without it, ica-wavelet is not run.")
@click.option("--networks", is_flag=True, help="Train them too. This is slow: give --people.")
@click.option(
    "--keep", type=click.Path(path_type=Path), help="A new folder for both sides' results."
)
def main(
    recipes: Sequence[str],
    data: Path | None,
    people: int | None,
    simulate: bool,
    ica: bool,
    networks: bool,
    keep: Path | None,
) -> None:
    """Fails if a recipe is less than twice as fast as its script, or their numbers differ."""
    recipes = [each for each in recipes or RECIPES if ica or each != "ica-wavelet"]
    real = [each for each in recipes if each in REAL_RUNS and not simulate]
    if not recipes:
        raise click.UsageError("ica-wavelet always fits ICA. Leave out --no-ica.")
    if real and not (data and any(data.glob("eegmmidb/S???"))):
        raise click.UsageError("Give --data, a folder that holds eegmmidb/S001, or --simulate.")
    faults = []
    for recipe in recipes:
        with tempfile.TemporaryDirectory() as scratch:
            folder, output = Path(scratch, "people"), (keep or Path(scratch)) / recipe
            output.mkdir(parents=True, exist_ok=True)
            if data and recipe in real:
                link_people(data, recipe, people, folder)
            else:
                # In a process of its own, since a child's peak memory starts from its parent's.
                call = f"simulate_cohort({recipe!r}, {str(folder)!r}, people={people})"
                code = f"from mubridge_host.studies.studying import simulate_cohort; {call}"
                measure([sys.executable, "-c", code])
            count = sum(path.is_dir() for path in folder.iterdir())
            click.echo(f"{recipe}: {count} {'real' if recipe in real else 'simulated'} people")
            faults += [f"{recipe}: {each}." for each in race(recipe, folder, output, ica, networks)]
    if faults:
        raise click.ClickException("\n".join(faults))


if __name__ == "__main__":
    main()
