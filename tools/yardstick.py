"""Bundles for the decoding benchmarks: each leaves out the person or run that tests it."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from joblib import Parallel, delayed

import real_eeg
from mubridge.bundle import Bundle
from mubridge_host import dataset, population, pretrained, train
from mubridge_host.models.riemann import Riemann
from mubridge_host.windows import BAND_HZ

data_option = click.option(
    "--data", envvar="MUBRIDGE_DATA", required=True, type=click.Path(exists=True, path_type=Path)
)
keep_option = click.option(
    "--keep",
    type=click.Path(path_type=Path),
    help="Keep the bundles in this folder, and reuse those in it. Empty it when the code changes.",
)


def in_parallel(work: Callable[..., Any], items: Sequence[Any], *arguments: Any) -> list[Any]:
    return list(Parallel(-1)(delayed(work)(item, *arguments) for item in items))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        click.echo(f"| {' | '.join(map(str, row))} |")
    click.echo()


@contextmanager
def bundle_folder(data: Path, keep: Path | None) -> Iterator[Path]:
    """A folder that holds, for each person, `hands-8` rebuilt without them."""
    if not (people := real_eeg.imagery_people(data)):
        raise click.ClickException(f"{data} has no eegmmidb/S001/S001R04.edf or its like.")
    with tempfile.TemporaryDirectory() as scratch:
        folder = keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        if missing := [p.name for p in people if not others(folder, p).exists()]:
            _build_populations(data, missing, folder)
        yield folder


def others(folder: Path, person: Path) -> Path:
    return folder / f"without-{person.name}.mubridge"


def _build_populations(data: Path, names: Sequence[str], folder: Path) -> None:
    logging.getLogger("mubridge").setLevel(logging.ERROR)
    recipe = pretrained.RECIPES["hands-8"]
    layout = dataset.Layout(
        dataset.find_classes(recipe.events), recipe.channels, BAND_HZ, Riemann.window_hops
    )
    people = {
        name: population.read_person(
            dataset.open_recordings(runs, None, None), recipe.events, layout
        )
        for name, runs in pretrained.physionet_people(data / "eegmmidb", recipe).items()
    }

    def build(name: str) -> None:
        rest = [person for other, person in people.items() if other != name]
        population.tune_population(rest, layout).save(others(folder, Path(name)))

    in_parallel(build, names)


def calibrated(
    folder: Path, person: Path, tested: int, model: str = "auto", **cleaning: Any
) -> Bundle:
    """Trained on the person's other two imagery runs, saved, and opened again."""
    path = folder / f"{'-'.join([model, *cleaning])}-{person.name}-without-{tested}.mubridge"
    if not path.exists():
        runs = [real_eeg.run_path(person, run) for run in real_eeg.IMAGERY_RUNS if run != tested]
        prior = others(folder, person) if model == "auto" else None
        train(runs, real_eeg.EVENTS, model=model, population=prior, **cleaning).save(path)
    return Bundle.load(path)
