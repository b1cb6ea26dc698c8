import click

from mubridge.commands import options

files = click.option(
    "--files",
    metavar="GLOB,...",
    callback=options.parse_names,
    help="Use only these recordings, such as '*R04.edf,*R08.edf'.  [default: all]",
)


@click.command()
def evaluate() -> None:
    pass
