from pathlib import Path
from typing import Any

import click

from mubridge.commands import options


def _band(_: Any, __: Any, text: str) -> tuple[float, ...]:
    try:
        low, high = map(float, text.split("-"))
    except ValueError as error:
        raise click.BadParameter("write LOW-HIGH in Hz, such as 8-30.") from error
    return low, high


def _names(option: str, metavar: str, purpose: str) -> Any:
    return click.option(
        option, required=True, metavar=metavar, callback=options.parse_names, help=purpose
    )


@click.command("import")
@click.argument("model", type=options.FILE, metavar="MODEL.onnx|MODEL.tflite")
@_names("--channels", "A,B,...", "The electrodes, in the order of the network's input.")
@_names("--classes", "rest,left,right", "The classes, in the order of its outputs.")
@click.option("--rate", "rate_hz", required=True, type=float, metavar="HZ", help="Its sample rate.")
@click.option(
    "--window", "window_seconds", required=True, type=float, metavar="SECONDS", help="Its window."
)
@click.option("--band", required=True, metavar="LOW-HIGH", callback=_band)
@click.option("--unit", metavar="V|mV|uV|nV", help="The unit that it takes.  [default: uV]")
@click.option(
    "--standardise",
    type=click.Choice(["channel", "window"], case_sensitive=False),
    help="Z-score each window: channel by channel, or as a whole.",
)
@click.option("--average-reference", is_flag=True, help="Subtract the mean of --channels.")
@click.option(
    "--layout", metavar="1CT|1TC|...", help="Its input's axes, where their sizes do not tell."
)
@click.option(
    "--scores",
    type=click.Choice(["logits", "probabilities"], case_sensitive=False),
    help="What it gives, where the values do not tell. Log-probabilities count as logits.",
)
@click.option("-o", "--output", required=True, type=options.FILE, metavar="OUT.mubridge")
def import_model(model: Path, output: Path, band: tuple[float, float], **declared: Any) -> None:
    """Bundle your own ONNX or TFLite network."""
    from mubridge.atomic import check_output
    from mubridge.bundle import REST
    from mubridge.decoders.imported import read_interface
    from mubridge_host import importing

    check_output(output, [model])
    bundle = importing.import_model(model, band_hz=band, **declared)
    bundle.save(output)
    interface = read_interface(bundle)
    scaling = declared["unit"] or "uV"
    if interface.standardise:
        scaling = f"z-scores by {interface.standardise}"
    click.echo(f"Wrote {output}: imported for {', '.join(bundle.classes)}")
    click.echo(f"Channels   {','.join(bundle.channels)}")
    click.echo(
        f"Input      {interface.samples} samples at {interface.rate_hz:g} Hz, "
        f"{band[0]:g}-{band[1]:g} Hz, in {scaling}, laid out {interface.layout}"
    )
    click.echo(f"Output     {interface.scores} for {', '.join(interface.outputs)}")
    if REST not in interface.outputs:
        click.echo("The network has no rest class, so it names a movement even while you rest.")
    click.echo("It gives probabilities but no commands, since no threshold has been tested.")
