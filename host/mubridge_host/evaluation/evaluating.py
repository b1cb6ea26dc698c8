"""From a folder of people to a table of scores."""

import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from mubridge.atomic import check_output, refuse_bundle_name
from mubridge.bundle import Bundle, locate
from mubridge.errors import MubridgeError
from mubridge_host import band_pass, tuning
from mubridge_host.cohort import find_people
from mubridge_host.evaluation import carry_over
from mubridge_host.evaluation.factories import Factory, FactoryLike, find_factory
from mubridge_host.evaluation.folds import Task, alone, run_task, takes_prior
from mubridge_host.evaluation.protocols import PROTOCOLS, Fold
from mubridge_host.evaluation.resume import Store, digest, digest_files, software
from mubridge_host.evaluation.settings import Settings
from mubridge_host.evaluation.survey import Entry, survey
from mubridge_host.evaluation.table import Row, summarise, write_csv
from mubridge_host.evaluation.workers import Spread, workers
from mubridge_host.models import AUTO, MODEL_NAMES
from mubridge_host.priors import NONE
from mubridge_host.progress import progress_bar
from mubridge_host.readers.hints import Hints
from mubridge_host.verdict import DEFAULT_BUDGET
from mubridge_host.windows import BAND_HZ, RATE_HZ


@dataclass(frozen=True)
class Evaluation:
    rows: list[Row]
    reused: int  #: how many folds an earlier run had finished

    @property
    def errors(self) -> list[Row]:
        return [row for row in self.rows if row.error]

    def summary(self) -> str:
        return summarise(self.rows)


def evaluate(
    folder: str | Path,
    events: Mapping[Any, str],
    *,
    protocols: str | Sequence[str] = "within-person",
    models: str | Sequence[str] = (),
    factories: FactoryLike | Sequence[FactoryLike] | Mapping[str, FactoryLike] = (),
    files: str | Sequence[str] | None = None,
    output: str | Path | None = None,
    channels: Sequence[str] | None = None,
    montage: Sequence[str] | None = None,
    trial_seconds: float | None = None,
    band: tuple[float, float] = BAND_HZ,
    unwanted_per_minute: float = DEFAULT_BUDGET,
    population: str | Path | None = None,
    seed: int = 0,
    epochs: int = 20,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = False,
    **hints: Any,
) -> Evaluation:
    """Score each model on each file. With `output`, write the table and keep finished folds.

    A mapping gives factories their names. The other arguments are `mubridge evaluate`'s options.
    """
    protocols = _known("protocol", _several(protocols), list(PROTOCOLS))
    contenders = _contenders(_several(models), factories)
    tuning.check_budget(unwanted_per_minute)
    band_pass.design(band, RATE_HZ)
    prior, prior_content = _prior(population, protocols, contenders)
    entries = [
        Entry(person, day, path.relative_to(folder).as_posix(), path.absolute())
        for person, days in find_people(folder, _several(files or ())).items()
        for day, paths in days.items()
        for path in paths
    ]
    settings = Settings(
        {str(label): name for label, name in events.items()},
        tuple(channels) if channels else None,
        tuple(montage) if montage else None,
        Hints(**hints),
        trial_seconds,
        (float(band[0]), float(band[1])),
        float(unwanted_per_minute),
        prior,
        seed,
        epochs,
    )
    table = None if output is None else Path(output)
    if table:
        sources = [file for factory in contenders.values() if factory for file in factory.files]
        _check_table(table, [*(entry.path for entry in entries), *sources])

    common = digest(software(), replace(settings, population=prior_content))
    with workers(jobs, scheduler) as spread:
        with progress_bar(len(entries), "Reading files", progress) as bar:
            for position, entry in spread(partial(_survey, settings), tuple(entries)):
                entries[position] = entry
                bar.update()
        _check_events(entries, settings)
        tasks = [
            Task(protocol, name, factory, fold, settings)
            for protocol in protocols
            for name, factory in contenders.items()
            for fold in _plan(protocol, entries)
        ]
        try:
            rows, reused = _run(tasks, common, Store(table), spread, progress)
        finally:
            carry_over.forget()

    order = product(protocols, contenders, [entry.name for entry in entries])
    rank = {names: position for position, names in enumerate(order)}
    rows.sort(key=lambda row: rank[row.protocol, row.model, row.file])
    _check_any_scored([row.error for row in rows])
    if table:
        write_csv(rows, table)
    return Evaluation(rows, reused)


def _several(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) or callable(value) else list(value)


def _known(kind: str, names: Sequence[str], choices: Sequence[str]) -> list[str]:
    if unknown := [name for name in names if name not in choices]:
        raise MubridgeError(f"There is no {kind} {unknown[0]}. Give one of {', '.join(choices)}.")
    return list(dict.fromkeys(names))


def _contenders(models: Sequence[str], factories: Any) -> dict[str, Factory | None]:
    if isinstance(factories, Mapping):
        found = [find_factory(source, name) for name, source in factories.items()]
    else:
        found = [find_factory(source) for source in dict.fromkeys(_several(factories))]
    chosen = _known("model", models or ([] if found else [AUTO]), MODEL_NAMES)
    contenders: dict[str, Factory | None] = dict.fromkeys(chosen)
    for factory in found:
        if contenders.setdefault(factory.name, factory) is not factory:
            raise MubridgeError(
                f"Two models are called {factory.name}. Give the factories as a dict, by name."
            )
    return contenders


def _prior(
    population: str | Path | None, protocols: Sequence[str], models: Mapping[str, Factory | None]
) -> tuple[str, str]:
    """What to give `train`, and a hash of it. The shipped priors may hold the people tested."""
    if population is None or str(population).strip().lower() == NONE:
        return NONE, NONE
    built_in = [name for name, factory in models.items() if not factory]
    if not any(map(takes_prior, built_in)) or set(protocols) == {"across-people"}:
        raise MubridgeError(
            "--population serves only auto and riemann, within a person or across days. Add one "
            "of those, or leave it out."
        )
    Bundle.load(population)
    path = locate(population).absolute()
    return str(path), digest_files([path])


def _check_table(path: Path, inputs: Sequence[Path]) -> None:
    refuse_bundle_name(path)
    check_output(path, inputs)
    if zipfile.is_zipfile(path):
        raise MubridgeError(f"Cannot write {path}: it is a bundle or an archive. Give a .csv file.")


def _survey(settings: Settings, entry: Entry) -> Entry:
    with alone():
        return survey(entry, settings)


def _check_any_scored(errors: Sequence[str]) -> None:
    """Where everything fails the fault is in the command, and a table would only repeat it."""
    if all(errors):
        raise MubridgeError(Counter(errors).most_common(1)[0][0])


def _check_events(entries: Sequence[Entry], settings: Settings) -> None:
    _check_any_scored([entry.error for entry in entries])
    if unseen := [e for e in settings.events if not any(e in entry.events for entry in entries)]:
        raise MubridgeError(
            f"No recording has the event {unseen[0]}. Correct --events; `mubridge inspect` lists "
            "a file's events."
        )


def _plan(protocol: str, entries: Sequence[Entry]) -> list[Fold]:
    bad = [Fold([entry], error=entry.error) for entry in entries if entry.error]
    return [*PROTOCOLS[protocol]([entry for entry in entries if not entry.error]), *bad]


def _key(task: Task, common: str) -> str:
    fold = task.fold
    sides = [
        [(entry.person, entry.day, entry.name, entry.content) for entry in side]
        for side in (fold.training, fold.tested)
    ]
    code = task.factory and task.factory.code
    return digest(common, task.protocol, task.name, code, sides, fold.channels)


def _run(
    tasks: Sequence[Task], common: str, store: Store, spread: Spread, progress: bool
) -> tuple[list[Row], int]:
    """Every task's rows, and how many of the tasks were finished already."""
    rows, waiting, reused = [], [], 0
    for task in tasks:
        if task.fold.error:
            rows += task.failed(task.fold.error)
        elif kept := store.load(_key(task, common)):
            rows += kept
            reused += 1
        else:
            waiting.append(task)
    with progress_bar(
        len(waiting), f"Running {len(waiting)} fold(s)", progress and bool(waiting)
    ) as bar:
        for position, new in spread(run_task, waiting):
            store.save(_key(waiting[position], common), new)
            rows += new
            bar.update()
    return rows, reused
