import shlex
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mubridge.commands import options
from mubridge.errors import MubridgeError
from mubridge_host.commands import options as host_options

if TYPE_CHECKING:
    from mubridge.emulator.cyton import CytonEmulator
    from mubridge.emulator.user import SimulatedUser


def _parse_faults(
    _: click.Context, __: click.Parameter, texts: tuple[str, ...]
) -> list[tuple[str, float]]:
    faults = []
    for text in texts:
        name, _separator, time_s = text.partition("@")
        faults.append((name.strip().lower(), options.Number(min=0)(time_s or "0")))
    return faults


def _obey_typing(emulator: "CytonEmulator", user: "SimulatedUser | None") -> None:
    from mubridge.emulator.user import INTENTS

    for word in filter(None, (line.strip().lower() for line in sys.stdin)):
        try:
            if user and word in INTENTS:
                user.intent = word
            elif user and word == "clench":
                user.clench()
            else:
                emulator.inject(word)
        except MubridgeError as error:
            steering = f" The simulated user takes {', '.join(INTENTS)} and clench." if user else ""
            options.say(f"{error}{steering}")


@click.command()
@click.argument("file", type=options.FILE, required=False)
@host_options.channels
@host_options.reading
@host_options.speed
@click.option("--daisy", is_flag=True, help="Attach a Daisy even for 8 channels or fewer.")
@click.option(
    "--strength",
    type=options.Number(0, 1),
    default=0.7,
    show_default=True,
    help="The share of the simulated user's rhythms that imagery removes.",
)
@click.option(
    "--fault",
    "faults",
    multiple=True,
    metavar="NAME@SECONDS",
    callback=_parse_faults,
    help="Inject a fault, such as rail@10. May be repeated.",
)
def emulate(
    file: Path | None,
    channels: list[str] | None,
    montage: list[str] | None,
    speed: float,
    daisy: bool,
    strength: float,
    faults: list[tuple[str, float]],
    **reading: Any,
) -> None:
    """Play FILE, or a simulated user, as a Cyton on a pseudo-terminal.

    It prints the options to give `mubridge run`. While it runs, type a fault's name, or for the
    simulated user rest, left, right, feet or clench.
    """
    options.prepare_live_process()
    from mubridge.electrodes import MOTOR_MONTAGE
    from mubridge.emulator.cyton import MAX_CHANNELS, CytonEmulator, board_for, play
    from mubridge.emulator.user import SimulatedUser

    recording = user = None
    if file:
        from mubridge_host.recording import Recording, default_channels

        recording = Recording(file, montage, **reading)
        channels = channels or default_channels(recording)
    names = channels or montage or MOTOR_MONTAGE
    board, rate_hz = board_for(max(len(names), MAX_CHANNELS * daisy))
    if recording:
        from mubridge_host.playback import board_samples

        signal = play(board_samples(recording, names, rate_hz))
    else:
        user = SimulatedUser(["Oz" if name == "-" else name for name in names], rate_hz, strength)
        signal = user.read
    emulator = CytonEmulator(signal, board != "cyton", speed)
    for name, time_s in faults:
        emulator.inject(name, time_s)
    with suppress(KeyboardInterrupt), emulator:
        click.echo(
            f"--board {board} --port {emulator.port} --montage {shlex.quote(','.join(names))}"
        )
        options.say("Give those options to `mubridge run`. Ctrl-C unplugs the board.")
        threading.Thread(target=_obey_typing, args=(emulator, user), daemon=True).start()
        emulator.wait()
