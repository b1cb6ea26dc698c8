from pathlib import Path

import click

from mubridge.commands import options


@click.command()
@click.argument("files", metavar="[BUNDLE|RESULT.json]...", nargs=-1, type=options.FILE)
@click.option(
    "--seconds",
    type=options.Number(1, 3600),
    default=20,
    show_default=True,
    help="Length of the live measurement. Each bundle takes about three times this.",
)
@click.option(
    "--load",
    type=click.IntRange(0, 64),
    default=0,
    metavar="N",
    help="Keep this many busy processes running meanwhile.",
)
@click.option("--board", help="Also measure this board, named as for `mubridge run`.")
@click.option("--port", help="The board's port.")
@options.montage()
@click.option("--unit", metavar="V|mV|uV|nV", help="An LSL stream's unit, if it does not say.")
@options.link("Also measure this controller's link. It is sent nothing but stops.")
@click.option(
    "-o",
    "--output",
    "outputs",
    type=options.FILE,
    multiple=True,
    metavar="OUT.json|csv|html",
    help="Write the results. Repeat it for several formats.",
)
@options.as_json
def bench(
    files: tuple[Path, ...],
    seconds: float,
    load: int,
    board: str | None,
    port: str | None,
    montage: list[str] | None,
    unit: str | None,
    link: str | None,
    outputs: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Measure bundles' speed here, and compare them or earlier results. It needs no hardware.

    With no file it measures builtin:hands-8, which comes with mubridge.
    """
    options.prepare_live_process()
    from mubridge.bench import compare, is_bundle
    from mubridge.bench.devices import Attached
    from mubridge.bench.outputs import format_for, write
    from mubridge.bench.stored import to_json
    from mubridge.bench.text import to_text

    files = files or (Path("builtin:hands-8"),)
    if (port or montage or unit) and not board:
        raise click.UsageError("--port, --montage and --unit describe a board. Add --board.")
    if (board or link or load) and not any(map(is_bundle, files)):
        raise click.UsageError("--board, --link and --load need a bundle to measure. Give one.")
    for path in outputs:
        format_for(path, files)
    attached = Attached(board, port, montage, link, unit) if board or link else None
    results = compare(files, seconds, load, attached, progress=True)
    try:
        for path in outputs:
            write(results, path)
    finally:  # a full disk should not cost the measurement
        click.echo(to_json(results) if as_json else to_text(results))
