"""Results as rows of figures. The terminal, the CSV and the page all show these."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from mubridge.bench.result import EMULATED, REAL, SIMULATED, Devices, Result, Timing
from mubridge_firmware.protocol import LEASE_MS

CALCULATED = "calculated"


class Section(NamedTuple):
    title: str
    about: str


LIVE = Section(
    "The live loop",
    "A real mubridge run, recording as it goes, between an emulated board and the firmware on "
    "CPython. Times start at a hop's last byte. Radio and USB delays come on top.",
)
DEVICES = Section(
    "The attached devices",
    "Times start when the driver hands over a hop's last sample. Only stop commands were sent.",
)
STAGES = Section(
    "Each stage",
    "Computing time on simulated EEG, paced at one hop every 40 ms. The timers' own cost is in it.",
)
PACED = Section(
    "Beside the full-window model, paced",
    "A step takes a hop of raw samples to probabilities. Each plain model has the same weights and "
    "the same front end, and computes its whole window afresh. Caches go cold between hops.",
)
BACK_TO_BACK = Section(
    "Beside the full-window model, back to back",
    "The same steps with no pause, as benchmarks are usually quoted. Live use is paced.",
)
DELAYS = Section(
    "The method's own delay",
    "The mean age of the EEG behind a command, from the bundle's settings. No faster computer "
    "shortens it, and the person's own reaction comes on top.",
)
HEAT = Section("Temperature", "The processor's hottest sensor, read between timings.")
_ORDER = (LIVE, DEVICES, STAGES, PACED, BACK_TO_BACK, DELAYS, HEAT)
_STAGE_LABELS = {"frame": "Signed frame", "between": "Between stages"}


@dataclass(frozen=True)
class Figure:
    section: Section
    key: str  #: where it is in the JSON
    label: str
    unit: str
    origin: str
    value: Timing | float
    against: Timing | None = None  #: what it is compared with
    against_name: str = ""


class Entry(NamedTuple):
    result: int
    figure: Figure


def figures(result: Result) -> Iterator[Figure]:
    for section, origin, holder, prefix, rows in _groups(result):
        for name, label, unit in rows if holder else ():
            if (value := getattr(holder, name)) is not None:
                yield Figure(section, prefix + name, label, unit, origin, value)
    for section, name in ((PACED, "step_paced_us"), (BACK_TO_BACK, "step_us")):
        ours = getattr(result, name)
        yield Figure(section, name, "Our step", "µs", SIMULATED, ours)
        for plain in result.plain:
            key, label = f"plain.{plain.runtime}.{name}", f"Full window, {plain.runtime}"
            yield Figure(section, key, label, "µs", SIMULATED, getattr(plain, name), ours, "ours")
    yield Figure(
        BACK_TO_BACK, "whole_hop_us", "Our whole hop", "µs", SIMULATED, result.whole_hop_us
    )


#: A section, the figures' origin, what holds them, its place in the JSON, and (name, label, unit).
_Group = tuple[Section, str, object, str, list[tuple[str, str, str]]]


def _groups(result: Result) -> Iterator[_Group]:
    rows = [
        ("hop_to_acknowledgement_ms", "Last sample to acknowledgement", "ms"),
        ("hop_to_firmware_ms", "Last byte to firmware", "ms"),
        ("missed_deadlines", "Missed deadlines: no acknowledgement in 40 ms", "hops"),
        ("cpu_percent", "CPU", "% of a core"),
        ("peak_memory_mb", "Peak memory", "MB"),
        ("start_up_s", "Start-up", "s"),
    ]
    yield LIVE, EMULATED, result.live, "live.", rows
    if result.devices:
        yield from _device_groups(result.devices)
    names = vars(result.stages_us) if result.stages_us else ()
    rows = [(n, _STAGE_LABELS.get(n, n.replace("_", " ").capitalize()), "µs") for n in names]
    yield STAGES, SIMULATED, result.stages_us, "stages_us.", rows
    yield STAGES, SIMULATED, result, "", [("whole_hop_paced_us", "Whole hop", "µs")]
    rows = [
        ("filter_ms", "Filters: group delay, the band's median", "ms"),
        ("hop_ms", "Waiting for the hop's end", "ms"),
        ("window_ms", "Window: half its length", "ms"),
        ("evidence_ms", "Policy: half its span of evidence", "ms"),
        ("total_ms", "Together", "ms"),
    ]
    yield DELAYS, CALCULATED, result.delays, "delays.", rows
    rows = [("temperature_start_c", "At the start", "°C"), ("temperature_peak_c", "Highest", "°C")]
    yield HEAT, REAL, result.setting, "setting.", rows


def _device_groups(devices: Devices) -> Iterator[_Group]:
    board = "simulated signal" if devices.board == "none" else f"{devices.board_origin} board"
    link = f"{devices.link_origin} link"
    rows = [
        ("jitter_ms", "Delivery jitter", "ms"),
        ("lost_samples", "Lost", "samples"),
        ("rate_hz", "Delivered rate", "Hz"),
    ]
    yield DEVICES, board, devices.delivery, "devices.delivery.", rows
    yield DEVICES, board, devices, "devices.", [("arrival_to_frame_ms", "Arrival to frame", "ms")]
    rows = [
        ("frame_to_acknowledgement_ms", "Frame to acknowledgement", "ms"),
        ("unanswered", "Never acknowledged", "frames"),
    ]
    yield DEVICES, link, devices, "devices.", rows
    rows = [
        ("arrival_to_acknowledgement_ms", "Arrival to acknowledgement", "ms"),
        ("missed_deadlines", f"Missed deadlines: 40 ms to send, {LEASE_MS} to answer", "hops"),
    ]
    yield DEVICES, f"{board}, {link}", devices, "devices.", rows


def tag(index: int) -> str:
    """A, B, C, as a spreadsheet names its columns."""
    return (tag(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def tabulate(results: Sequence[Result]) -> dict[Section, list[list[Entry]]]:
    """Each section's rows, timings first. A row has an entry for each result with that figure."""
    rows: dict[str, list[Entry]] = {}
    for index, result in enumerate(results):
        for figure in figures(result):
            row = rows.setdefault(figure.key, [])
            if row and not figure.against and isinstance(first := row[0].figure.value, Timing):
                figure = replace(figure, against=first, against_name=tag(row[0].result))
            row.append(Entry(index, figure))
    ordered = sorted(rows.values(), key=lambda row: _place(row[0].figure))
    table = {each: [row for row in ordered if row[0].figure.section == each] for each in _ORDER}
    return {section: found for section, found in table.items() if found}


def _place(figure: Figure) -> tuple[bool, bool]:
    """A total follows its parts, whichever result had it first."""
    return not isinstance(figure.value, Timing), figure.key.startswith("whole_hop")
