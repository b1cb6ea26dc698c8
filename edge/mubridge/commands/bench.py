import json
from pathlib import Path

import click

from mubridge.commands import options

_ROWS = {
    "step_us": "Step, back to back",
    "step_paced_us": "Step, paced",
    "whole_hop_us": "Whole hop, back to back",
    "whole_hop_paced_us": "Whole hop, paced",
}


def _row(label: str, times: dict[str, float], unit: str) -> str:
    cells = "".join(f"{times[key]:10.2f}" for key in ("p50", "p99", "worst"))
    return f"{label:<28}{cells}  {unit}"


@click.command()
@options.bundle
@click.option(
    "--seconds",
    type=options.Number(1, 3600),
    default=8,
    show_default=True,
    help="Length of the live measurement. The command takes about twice this, plus 5 s.",
)
@options.as_json
def bench(bundle: Path, seconds: float, as_json: bool) -> None:
    """Measure a bundle's speed here, with no hardware."""
    options.prepare_live_process()
    from mubridge.bench import measure
    from mubridge.bundle import Bundle

    Bundle.load(bundle)  # so that a bad one gives its message and nothing else
    click.echo(f"Measuring for about {2 * seconds + 5:.0f} s...", err=True)
    result = measure(bundle, seconds)
    if as_json:
        click.echo(json.dumps(result, indent=2))
        return
    click.echo(
        f"{result['model']}, {result['channels']} channels at {result['source_rate_hz']} Hz, "
        f"on {result['machine']}\nSimulated user, emulated board, firmware on CPython\n"
    )
    click.echo(f"{'':<28}{'p50':>10}{'p99':>10}{'worst':>10}")
    for key, label in _ROWS.items():
        click.echo(_row(label, result[key], "us"))
    if live := result["live"]:
        click.echo(_row("Last byte to firmware", live["hop_to_firmware_ms"], "ms"))
        click.echo(
            f"\nmubridge run: starts in {live['start_up_s']:.2f} s, peaks at "
            f"{live['peak_memory_mb']:.0f} MB, uses {live['cpu_percent']:.1f}% of a core"
        )
    else:
        click.echo(f"\nThe live loop was not measured. {result['live_error']}")
