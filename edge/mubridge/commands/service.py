import sys
from contextlib import suppress
from pathlib import Path

import click

from mubridge.commands import options


@click.command()
@click.option("--release", type=options.FILE, help="A kit's folder.  [default: the installed one]")
@click.option(
    "--settings",
    type=options.FILE,
    help="What overrides its settings.  [default: /etc/mubridge/settings.toml]",
)
@click.option("--folder", type=options.FILE, help="For people's data  [default: /var/lib/mubridge]")
@click.option("--check", is_flag=True, help="Run the self-test, which opens no device.")
@click.option("--pairing-link", metavar="HOST", help="Print the station's link, by that address.")
def service(
    release: Path | None,
    settings: Path | None,
    folder: Path | None,
    check: bool,
    pairing_link: str | None,
) -> None:
    """What a deployed kit runs: decode or serve, whenever the devices are there."""
    options.prepare_live_process()
    from mubridge.errors import MubridgeError
    from mubridge.installer.layout import Layout
    from mubridge.service import self_test
    from mubridge.service.decoding import Decoding
    from mubridge.service.deployment import BAD_SETTINGS, Deployment
    from mubridge.service.notifier import Notifier

    notifier, layout = Notifier(), Layout()
    with suppress(KeyboardInterrupt):
        try:
            if settings and not settings.exists():  # it may be what says to move nothing
                raise MubridgeError(f"There is no file {settings}. Check --settings.")
            deployment = Deployment.open(
                release or Path(sys.prefix), settings or layout.settings, folder or layout.data
            )
        except MubridgeError as error:
            notifier.status(str(error))
            options.say(f"Error: {error}")
            sys.exit(BAD_SETTINGS)
        if check:
            click.echo("\n".join(self_test.run(deployment)))
        elif pairing_link:
            if station := deployment.station():
                click.echo(station.pairing_link(deployment, pairing_link))
        elif station := deployment.station():
            station.run(deployment, notifier)
        else:
            Decoding(deployment, notifier).run()
        return
    # An interrupted self-test must not pass for one that succeeded.
    sys.exit(1 if check or pairing_link else 0)
