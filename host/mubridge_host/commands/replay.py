import json
from pathlib import Path
from typing import Any

import click

from mubridge.commands import options
from mubridge_host.commands import options as host_options


@click.command()
@options.bundle
@click.argument("file", type=options.FILE)
@host_options.events(required=False)
@options.montage()
@host_options.unit
@host_options.trial_seconds
@options.decisions
@options.as_json
def replay(
    bundle: Path, file: Path, decisions: Path | None, as_json: bool, **settings: Any
) -> None:
    """Run a bundle over a recording at full speed."""
    from mubridge.atomic import check_output
    from mubridge_host import replaying
    from mubridge_host.scoring import describe_trials

    if decisions:
        check_output(decisions, [bundle, file])
    result = replaying.replay(bundle, file, **settings)
    if decisions:
        result.save_decisions(decisions)
    summary = result.summary
    if as_json:
        click.echo(json.dumps(summary, indent=2))
        return
    for command in summary["commands"]:
        click.echo(f"{command['time_s']:7.2f} s  {command['command']}")
    faults = "".join(f"; {label} in {count}" for label, count in summary["faults"].items())
    click.echo(f"Signal    {summary['valid_hops']} of {summary['hops']} hops decoded{faults}")
    commands = f"Commands  {len(summary['commands'])}"
    if control := summary["control"]:
        commands += (
            f": {control['hits']} of {control['cues']} cues hit, {control['unwanted']} unwanted "
            f"({control['unwanted_per_minute']:.1f} a minute)"
        )
    click.echo(commands)
    if summary["trials"]:
        click.echo(f"Accuracy  {describe_trials(summary['trials'])}")
    if summary["trained_on_this"]:
        click.echo("The bundle was trained on this recording, so these figures flatter it.")
