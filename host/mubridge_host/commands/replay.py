import json
from pathlib import Path
from typing import Any

import click

from mubridge.commands import options
from mubridge_host.commands import options as host_options
from mubridge_host.commands.printing import print_rows, print_scores


@click.command()
@options.bundle
@click.argument("file", type=options.FILE)
@host_options.events(required=False)
@host_options.reading
@host_options.trial_seconds
@options.decisions
@click.option("--audit", is_flag=True, help="Show how much of the score gaze or muscle would give.")
@host_options.report
@options.as_json
def replay(
    bundle: Path, file: Path, decisions: Path | None, as_json: bool, **settings: Any
) -> None:
    """Run a bundle over a recording at full speed."""
    from mubridge.atomic import check_output
    from mubridge_host import replaying

    inputs = [bundle, file, settings["event_table"] or file]
    if decisions:
        check_output(decisions, inputs)
    if settings["report"]:
        check_output(settings["report"], [*inputs, decisions or file])
    result = replaying.replay(bundle, file, progress=True, **settings)
    if decisions:
        result.save_decisions(decisions)
    summary = result.summary
    if as_json:
        click.echo(json.dumps(summary, indent=2))
        return
    for command in summary["commands"]:
        click.echo(f"{command['time_s']:7.2f} s  {command['command']}")
    faults = "".join(f"; {label} in {count}" for label, count in summary["faults"].items())
    signal = f"{summary['valid_hops']} of {summary['hops']} hops decoded{faults}"
    print_rows([("Signal", signal), ("Commands", str(len(summary["commands"])))])
    print_scores(summary, whole_audit=settings["audit"])
    if summary["trained_on_this"]:
        click.echo("The bundle was trained on this recording, so these figures flatter it.")
