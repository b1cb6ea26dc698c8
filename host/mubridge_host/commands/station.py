from pathlib import Path

import click

from mubridge.commands import options
from mubridge.service import STATION_PORT
from mubridge_host.commands import options as host_options


@click.command()
@click.option("--simulate", is_flag=True, help="Use a simulated person, board and controller.")
@click.option(
    "--folder",
    type=options.FILE,
    help="Where settings and people's data are kept.  [default: ~/.local/share/mubridge/station]",
)
@click.option(
    "--listen",
    metavar="HOST[:PORT]",
    default=f"127.0.0.1:{STATION_PORT}",
    show_default=True,
    help="Give 0.0.0.0 for a tablet on the kit's network.",
)
@options.link("The controller, in place of the one in the settings.")
@click.option("--bundle", type=options.FILE, help="A model to drive with, for those who have none.")
@click.option("--https", is_flag=True, help="Serve with a self-signed certificate, for a headset.")
@click.option("--strength", type=options.Number(0, 1), help="The simulated person's imagery.")
@host_options.speed
@click.option("--new-token", is_flag=True, help="Unpair every screen, and make a new link.")
@click.option("--forget-pin", is_flag=True, help="Let the therapist choose a new PIN.")
def station(
    simulate: bool,
    folder: Path | None,
    listen: str,
    link: str | None,
    bundle: Path | None,
    https: bool,
    strength: float | None,
    speed: float,
    new_token: bool,
    forget_pin: bool,
) -> None:
    """Serve the rehab kit's and the wheelchair's screens to a browser."""
    if not simulate and (strength is not None or speed != 1):
        raise click.UsageError("--strength and --speed need --simulate.")
    options.prepare_live_process()
    from mubridge.folders import data_folder
    from mubridge_host.station.serving import serve
    from mubridge_host.station.simulation import Simulation

    serve(
        folder or data_folder() / ("simulated-station" if simulate else "station"),
        listen,
        link=link,
        bundle=bundle,
        https=https,
        simulation=Simulation(strength, speed) if simulate else None,
        new_token=new_token,
        forget_pin=forget_pin,
    )
