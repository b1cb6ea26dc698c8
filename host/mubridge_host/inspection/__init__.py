"""What a recording holds, and whether its signal is fit to train on."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mubridge import contact, electrodes
from mubridge.atomic import check_output
from mubridge.errors import MubridgeError
from mubridge.guard.faults import describe
from mubridge.sources import StreamInfo
from mubridge.timing import samples_per_hop
from mubridge_host.inspection.surveying import Survey, survey
from mubridge_host.recording import Recording, RecordingLike, default_channels

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
TRACE_SECONDS = 20.0


def inspect(
    recording: RecordingLike,
    montage: Sequence[str] | None = None,
    *,
    channels: Sequence[str] | None = None,
    plot: str | Path | None = None,
    start_s: float = 0.0,
    seconds: float = TRACE_SECONDS,
    **reading: Any,
) -> dict[str, Any]:
    """What `mubridge inspect --json` prints.

    `channels` are those that the guard reads and `plot` draws. Its traces last `seconds`.
    """
    if plot:
        if Path(plot).suffix.lower() not in PLOT_SUFFIXES:
            raise MubridgeError(f"Cannot draw {plot}. End its name in .png, .svg or .pdf.")
        check_output(Path(plot))
    opened = Recording(recording, montage, **reading)
    named = [index for index, name in enumerate(opened.channels) if name != "-"]
    if not named:
        raise MubridgeError("--montage marks every input as unused. Name at least one.")
    chosen = electrodes.pick(channels or (), opened.channels, opened.name)
    surveyed, warnings = _survey(opened, named, chosen or _as_in_training(opened) or named)
    if plot:
        from mubridge_host.inspection.figure import save_figure

        save_figure(Path(plot), opened, chosen or named, surveyed, start_s, seconds)
    return {
        "channels": list(opened.channels),
        "rate_hz": opened.rate_hz,
        "samples": opened.samples,
        "seconds": opened.seconds,
        "events": dict(sorted(Counter(event.label for event in opened.events).items())),
        "sensorimotor": [name for name in opened.channels if electrodes.is_sensorimotor(name)],
        "eog": list(opened.eog),
        "ecg": list(opened.ecg),
        "marked_bad": list(opened.bad_channels),
        "quality": surveyed and _quality(surveyed, opened),
        "warnings": warnings,
    }


def _as_in_training(recording: Recording) -> list[int]:
    """Empty where `train` would warn or refuse."""
    usable = set(recording.channels) - set(recording.bad_channels)
    names = default_channels(recording) if any(map(electrodes.is_sensorimotor, usable)) else []
    return [recording.channels.index(name) for name in dict.fromkeys(names)]


def _survey(
    recording: Recording, picks: list[int], guarded: list[int]
) -> tuple[Survey | None, list[str]]:
    """What would make `train` refuse the file is only a warning here."""
    names, warnings = tuple(recording.channels[index] for index in picks), []
    try:
        info = recording.source(names).info
    except MubridgeError as error:
        info, warnings = StreamInfo(names, recording.rate_hz), [str(error)]
    try:
        samples_per_hop(recording.rate_hz)
    except MubridgeError as error:
        return None, [*warnings, str(error)]
    if found := survey(recording, info, picks, guarded):
        return found, warnings
    return None, [*warnings, f"{recording.name} is too short to judge its signal. Record more."]


def _quality(found: Survey, recording: Recording) -> dict[str, Any]:
    hops, faults = found.hops, found.faults
    kinds = Counter(fault.label for fault, _ in faults.elements())
    return {
        "seconds": found.seconds,
        "sampled": found.stretches > 1,
        "summary": contact.summary([channel.contact for channel in found.channels]),
        "lost": found.lost,
        "channels": [
            {
                "name": channel.contact.name,
                "verdict": channel.contact.state,
                "advice": channel.contact.advice,
                "level_uv": channel.contact.rms_uv,
                "mains_uv": channel.contact.mains_uv,
                "offset_uv": channel.offset_uv,
                "railed": channel.railed,
                "flat": channel.share("flat"),
                "noisy": channel.share("noisy"),
                "lost": channel.lost,
            }
            for channel in found.channels
        ],
        "guard": {
            "channels": [recording.channels[index] for index in found.guarded],
            "accepted": found.accepted,
            "faults": {label: count / hops for label, count in kinds.most_common()},
            "advice": describe(*faults.most_common(1)[0][0]) if faults else "",
        },
    }
