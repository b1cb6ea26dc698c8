import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mubridge.commands import options
from mubridge.errors import MubridgeError
from mubridge_host.commands import options as host_options
from mubridge_host.commands.printing import print_bundle, print_rows

if TYPE_CHECKING:
    from mubridge.bundle import Bundle

_TUNING = ("events", "unwanted_per_minute", "montage", "trial_seconds", *host_options.HINT_NAMES)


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
@host_options.band(required=True)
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
@host_options.bundle_output
@click.option(
    "--calibrate",
    multiple=True,
    type=options.FILE,
    metavar="FILE",
    help="A labelled recording that it was not trained on, to set the threshold. Repeat for more.",
)
@host_options.events(required=False)
@host_options.budget
@options.montage()
@click.option("--recording-unit", metavar="V|mV|uV|nV", help="If a recording has its unit wrong.")
@partial(host_options.hints, prefix="recording-")
@host_options.trial_seconds
def import_model(model: Path, output: Path, calibrate: tuple[Path, ...], **declared: Any) -> None:
    """Bundle your own ONNX or TFLite network."""
    from mubridge.atomic import check_output
    from mubridge_host import importing

    declared["rate"], unit = declared.pop("recording_rate"), declared.pop("recording_unit")
    tuning = {name: declared.pop(name) for name in _TUNING}
    if bool(calibrate) != bool(tuning["events"]):
        raise MubridgeError("--calibrate and --events go together. Give both, or neither.")
    check_output(output, [model, *calibrate])
    bundle = importing.import_model(model, band_hz=declared.pop("band"), **declared)
    if calibrate:
        bundle = _calibrated(bundle, calibrate, unit=unit, **tuning)
    bundle.save(output)
    print_bundle(bundle, output)
    _print_interface(bundle, declared["unit"] or "uV")
    if not calibrate:
        click.echo(
            "It gives probabilities but no commands, since no threshold has been tested. "
            "Add --calibrate FILE and --events to set one."
        )


def _calibrated(bundle: "Bundle", files: tuple[Path, ...], **settings: Any) -> "Bundle":
    from mubridge_host.training import tune

    try:
        return tune(bundle, files, **settings)
    except MubridgeError as error:  # here, --unit and --rate are the network's
        raise MubridgeError(re.sub("--(unit|rate)", r"--recording-\1", str(error))) from error


def _print_interface(bundle: "Bundle", unit: str) -> None:
    from mubridge.bundle import REST
    from mubridge.decoders.imported import read_interface

    interface, (low_hz, high_hz) = read_interface(bundle), bundle.band_hz
    scaling = f"z-scores by {interface.standardise}" if interface.standardise else unit
    takes = (
        f"{interface.samples} samples at {interface.rate_hz:g} Hz, {low_hz:g}-{high_hz:g} Hz, "
        f"in {scaling}, laid out {interface.layout}"
    )
    gives = f"{interface.scores} for {', '.join(interface.outputs)}"
    print_rows([("Input", takes), ("Output", gives)])
    if REST not in interface.outputs:
        click.echo("The network has no rest class, so it names a movement even while you rest.")
