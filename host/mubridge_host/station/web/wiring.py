"""Which of the board's wires goes where on the head."""

from typing import NamedTuple

from mubridge import electrodes
from mubridge_host.head import on_disc
from mubridge_host.station.store.settings import Settings

# OpenBCI's ribbon cable, in the order of the inputs. A Daisy's repeats it.
_COLOURS = ("grey", "purple", "blue", "green", "yellow", "orange", "red", "brown")
_STEP = 36  # in the drawing, for each 10% of the head
_EAR_CLIPS = {
    "cyton": ("white wire, bottom SRB pin", "black wire, bottom BIAS pin"),
    "cyton-daisy": ("white wire, both boards' bottom SRB pins", "black wire, bottom BIAS pin"),
    "ganglion": ("REF pin", "D_G pin"),
}


class Wire(NamedTuple):
    electrode: str
    number: int
    pin: str
    colour: str  #: empty where the board has no usual colours
    x: float
    y: float


def wires(settings: Settings) -> list[Wire]:
    found, is_cyton = [], settings.board.startswith("cyton")
    for index, name in enumerate(settings.wiring):
        if place := electrodes.position(name):
            rightward, forward = on_disc(*place)
            pin = (
                f"{'Daisy ' * (index >= 8)}N{index % 8 + 1}P" if is_cyton else f"input {index + 1}"
            )
            x, y = round(_STEP * rightward), round(-_STEP * forward)
            found.append(Wire(name, index + 1, pin, _COLOURS[index % 8] * is_cyton, x, y))
    return found


def ear_clips(settings: Settings) -> tuple[str, str] | None:
    """The reference's wire, and the bias's."""
    return _EAR_CLIPS.get(settings.board.removesuffix("-native"))
