"""What a recording holds, and whether its signal is fit to train on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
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
_IN_DOUBT = "Act on the warning first: until then, these verdicts may be wrong."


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
    info, warnings = _describe(opened, named)
    guarded = chosen or _as_in_training(opened) or named
    surveyed = info and survey(opened, info, named, guarded)
    if info and not surveyed:
        warnings.append(f"{opened.name} is too short to judge its signal. Record more.")
    if plot:
        from mubridge_host.inspection.figure import save_figure

        save_figure(Path(plot), opened, chosen or named, surveyed, start_s, seconds)
    return {
        "channels": list(opened.channels),
        "rate_hz": opened.rate_hz,
        "samples": opened.samples,
        "seconds": opened.seconds,
        "lost_samples": opened.lost_samples,
        "events": dict(sorted(Counter(event.label for event in opened.events).items())),
        "sensorimotor": [name for name in opened.channels if electrodes.is_sensorimotor(name)],
        "eog": list(opened.eog),
        "ecg": list(opened.ecg),
        "marked_bad": list(opened.bad_channels),
        "quality": surveyed and _quality(surveyed, opened, bool(warnings)),
        "warnings": warnings,
    }


def _as_in_training(recording: Recording) -> list[int]:
    """Empty where `train` would warn or refuse."""
    usable = set(recording.channels) - set(recording.bad_channels)
    names = default_channels(recording) if any(map(electrodes.is_sensorimotor, usable)) else []
    return [recording.channels.index(name) for name in dict.fromkeys(names)]


def _describe(recording: Recording, picks: list[int]) -> tuple[StreamInfo | None, list[str]]:
    """What would make `train` refuse the file is a warning here. None if it cannot be judged."""
    names, warnings = tuple(recording.channels[index] for index in picks), []
    try:
        info = recording.source(names).info
    except MubridgeError as error:
        info, warnings = StreamInfo(names, recording.rate_hz), [str(error)]
    try:
        samples_per_hop(recording.rate_hz)
    except MubridgeError as error:
        return None, [*warnings, str(error)]
    return (info if recording.has_unit else None), warnings


def _accepted_without_poor(found: Survey, recording: Recording) -> float | None:
    """One unused input is enough to stop the guard, and says nothing of the others."""
    good = [c.pick for c in found.channels if c.contact.state == "good" and c.pick in found.guarded]
    if not 0 < len(good) < len(found.guarded):
        return None
    info = replace(found.info, channels=tuple(recording.channels[pick] for pick in good))
    again = survey(recording, info, good, good)
    return again and again.accepted


def _quality(found: Survey, recording: Recording, in_doubt: bool) -> dict[str, Any]:
    contacts = [channel.contact for channel in found.channels]
    lacking = recording.lost_samples / recording.samples  # short losses are bridged, and unseen
    hops, faults = found.hops, found.faults
    kinds = Counter(fault.label for fault, _ in faults.elements())
    return {
        "seconds": found.seconds,
        "sampled": found.stretches > 1,
        "summary": _IN_DOUBT if in_doubt else contact.summary(contacts),
        "lost": max(found.lost, lacking),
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
                "lost": max(channel.lost, lacking),
            }
            for channel in found.channels
        ],
        "guard": {
            "channels": [recording.channels[index] for index in found.guarded],
            "accepted": found.accepted,
            "accepted_without_poor": _accepted_without_poor(found, recording),
            "faults": {label: count / hops for label, count in kinds.most_common()},
            "advice": describe(*faults.most_common(1)[0][0]) if faults else "",
        },
    }
