from pathlib import Path

import click

from mubridge.commands import options


@click.command()
@options.bundle
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="FOLDER",
    help="[default: the bundle's name, ending in -export]",
)
def export(bundle: Path, output: Path | None) -> None:
    """Write a bundle as TFLite, ONNX and a C header."""
    from mubridge.bundle import locate
    from mubridge_host import exports

    folder = output or bundle.with_name(f"{locate(bundle).stem}-export")
    for path in exports.export(bundle, folder):
        click.echo(path)
