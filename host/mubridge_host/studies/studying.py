"""`mubridge study`."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mubridge.errors import MubridgeError
from mubridge_host.analysis.crowd import Crowd
from mubridge_host.analysis.gathering import gather
from mubridge_host.analysis.people import Sources
from mubridge_host.analysis.results import Results, check_folder
from mubridge_host.studies import RECIPES
from mubridge_host.studies.settings import Settings
from mubridge_host.studies.simulated.cohort import write_cohort

_NO_TORCH = (
    "The networks are left out, since PyTorch is not installed. mubridge[deep] brings it: "
    "make install-deep."
)


def _recipe(name: str) -> Any:
    if name not in RECIPES:
        raise MubridgeError(f"There is no study {name}. The studies are {', '.join(RECIPES)}.")
    return import_module(f"{__package__}.{RECIPES[name]}")


def simulate_cohort(
    recipe: str, folder: str | Path, *, people: int | None = None, effect: float = 1, seed: int = 0
) -> None:
    """Write a cohort with known effects into a new folder. With `effect` 0 there are none."""
    write_cohort(_recipe(recipe).DESIGN, Path(folder), people, effect, seed)


def study(
    recipe: str,
    recordings: Sources | None = None,
    events: Mapping[Any, str] | None = None,
    *,
    output: str | Path | None = None,
    simulate: bool = False,
    people: int | None = None,
    effect: float | None = None,
    networks: bool | None = None,
    files: Sequence[str] | None = None,
    participants: str | Path | None = None,
    reference: str | Sequence[str] | None = None,
    ica: bool = True,
    seed: int = 0,
    jobs: int = 1,
    progress: bool = False,
    **reading: Any,
) -> Results:
    """Run a study's analysis and classification, and set its results beside the published ones.

    `recordings` are as for `analyze`. The other arguments are `mubridge study`'s options.
    """
    module, crowd = _recipe(recipe), Crowd(jobs, progress)
    if simulate == (recordings is not None):
        raise MubridgeError("Give either recordings or --simulate.")
    if not simulate and (people, effect) != (None, None):
        raise MubridgeError("--people and --effect shape a simulation. Add --simulate.")
    if output:
        check_folder(Path(output), module.TITLE)
    notes = [_NO_TORCH] if networks is None and not find_spec("torch") else []
    if networks:
        import_module("torch")

    with TemporaryDirectory(prefix="mubridge-") as scratch:
        if recordings is None:
            recordings, effect = Path(scratch, "cohort"), 1 if effect is None else effect
            simulate_cohort(recipe, recordings, people=people, effect=effect, seed=seed)
        cohort = gather(recordings, module.WANTED, events, files, participants, reading)
        trains = networks is not False and not notes
        notes += [*filter(None, [cohort.simulation]), *cohort.notes]
        settings = Settings(crowd, Path(scratch), trains, reference, ica, seed, reading)
        sections = module.run(cohort, settings, notes)
    results = Results(module.TITLE, cohort.is_simulated, notes, sections)
    if output:
        results.save(output)
    return results
