from pathlib import Path
from typing import Any

import click

from mubridge.commands import options
from mubridge_host.commands import options as host_options
from mubridge_host.commands.printing import print_bundle


@click.command()
@click.argument("folder", type=options.FILE)
@host_options.bundle_output
@click.option("--recipe", metavar="NAME", help="Rebuild builtin:NAME from PhysioNet's files.")
@click.option(
    "--leave-out", metavar="PERSON,...", callback=options.parse_names, help="People not to use."
)
@host_options.events(required=False)
@host_options.files
@host_options.budget
@host_options.channels
@host_options.band()
@host_options.reading
@host_options.trial_seconds
def population(
    folder: Path,
    output: Path,
    recipe: str | None,
    leave_out: list[str] | None,
    events: dict[str, str] | None,
    files: list[str] | None,
    **settings: Any,
) -> None:
    """Train one model on a folder of people, for those who have not calibrated."""
    from mubridge.atomic import check_output
    from mubridge_host import cohort, pretrained
    from mubridge_host.population import train_population

    check_output(output)
    if bool(recipe) == bool(events) or (recipe and files):
        raise click.UsageError("Give either --recipe, or --events with any --files.")
    if recipe:
        chosen = pretrained.find_recipe(recipe)
        found, events = pretrained.physionet_people(folder, chosen), chosen.events
        settings["channels"] = settings["channels"] or chosen.channels
    else:
        by_day = cohort.find_people(folder, files)
        found = {name: [p for own in days.values() for p in own] for name, days in by_day.items()}
    left_out = {name.casefold() for name in leave_out or ()}
    if unknown := left_out - {name.casefold() for name in found}:
        raise click.UsageError(f"--leave-out names {min(unknown)}, who is not in {folder}.")
    people = [own for name, own in found.items() if name.casefold() not in left_out]
    bundle = train_population(people, events or {}, progress=True, **settings)
    bundle.save(output)
    print_bundle(bundle, output)
