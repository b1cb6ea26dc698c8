"""XDF, as LabRecorder writes it: one stream of EEG, and the markers of all the others."""

import gzip
import io
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np

from mubridge.errors import MubridgeError
from mubridge.units import declared_microvolts, given_microvolts
from mubridge_host.events import Event, plain_label
from mubridge_host.readers import xdf_chunks
from mubridge_host.readers.boards import CYTON, GANGLION, rail_of
from mubridge_host.readers.compression import check_gzip
from mubridge_host.readers.contents import EEG, OTHER, Channel, Contents, kind_by_name, numbered
from mubridge_host.readers.hints import Hints
from mubridge_host.readers.rows import contents_of, events_in
from mubridge_host.readers.timeline import Timeline, lay_out
from mubridge_host.readers.xdf_chunks import TEXT, Stream
from mubridge_host.tables import parse_number

_GUI_STREAM = re.compile(r"obci_(eeg|stream_?)\d")  # has microvolts, and does not say so
_MARKERS = re.compile(
    r"markers?|events?|stim|trg|trig(gers?)?\d?|triggerstream|status|sti ?014", re.IGNORECASE
)
_MARGIN_SECONDS = 0.5  # a marker this near the EEG's start is taken to be at it


def read(path: Path, hints: Hints) -> Contents:
    import pyxdf

    name, is_packed = path.name, path.suffix.lower() != ".xdf"
    if is_packed:
        check_gzip(path)
    with io.BytesIO(gzip.decompress(path.read_bytes())) if is_packed else path.open("rb") as file:
        found = xdf_chunks.survey(file, name)
        eeg = _choose(list(found.streams.values()), hints.stream, name, found.is_cut)
        markers = [own for own in found.streams.values() if own is not eeg and _has_markers(own)]
        logging.getLogger("pyxdf").setLevel(logging.CRITICAL)
        loaded, _ = pyxdf.load_xdf(
            xdf_chunks.undamaged(file, found),
            [stream.number for stream in (eeg, *markers)],
            dejitter_timestamps=False,  # it draws one line through a stream with small losses
        )
    series = {stream["info"]["stream_id"]: stream for stream in loaded}
    values, stamps = (series[eeg.number][key] for key in ("time_series", "time_stamps"))
    timeline = lay_out(name, len(values), eeg.rate_hz, hints.rate, stamps)
    channels, triggers = _channels(eeg, hints)
    events = [
        event for column in triggers for event in events_in(_codes(values[:, column]), timeline)
    ]
    for stream in markers:
        events += _markers(stream, series[stream.number], timeline, stamps[0])

    notes = [f"{name} is cut short; using the samples that it has."] * found.is_cut
    if len(found.damage) > found.is_cut:
        notes.append(f"{name} is damaged in places, whose samples and markers are left out.")
    board = (
        (GANGLION if eeg.channels == 4 else CYTON) if _is_from_gui(eeg) and not hints.unit else ""
    )
    rail_uv = rail_of(board, values)
    return contents_of(channels, values, range(eeg.channels), timeline, events, notes, rail_uv)


def _is_from_gui(stream: Stream) -> bool:
    return bool(_GUI_STREAM.fullmatch(stream.text("name")))


def _is_gui_extra(stream: Stream) -> bool:
    """The GUI's markers or its measure of focus. By default it calls every stream EEG."""
    return _is_from_gui(stream) and stream.channels == 1


def _codes(trigger: np.ndarray) -> np.ndarray:
    """Brain Products' connectors write -1 wherever nothing changed."""
    idle = trigger == -1
    return np.where(idle, 0, trigger) if idle.mean() > 0.5 else trigger


def _has_markers(stream: Stream) -> bool:
    is_sparse = stream.channels == 1 and not stream.rate_hz
    is_text = stream.text("channel_format") == TEXT
    return stream.samples > 0 and bool(
        is_text or is_sparse or _is_gui_extra(stream) or _MARKERS.fullmatch(stream.text("type"))
    )


def _choose(streams: list[Stream], typed: str | None, name: str, is_cut: bool) -> Stream:
    usable = [own for own in streams if own.samples and own.text("channel_format") != TEXT]
    if typed is None:
        found = [own for own in usable if own.text("type").casefold() in (EEG, "exg")]
        found = [own for own in found if own.rate_hz and not _is_gui_extra(own)] or found
        problem = "more than one stream of EEG" if found else "no stream of EEG with samples"
    else:
        typed = str(typed).strip()
        found = [own for own in usable if own.text("name").casefold() == typed.casefold()]
        found = found or [own for own in usable if str(own.number) == typed]
        problem = f"more than one stream {typed}" if found else f"no stream {typed} with samples"
    if len(found) == 1:
        return found[0]
    listed = "; ".join(
        f"{own.number}, {own.text('name')[:60]!r} (type {own.text('type')[:20]!r}, "
        f"{own.channels} channel(s), {own.samples} samples)"
        for own in streams[:20]
    )
    remedy = "Choose with --stream, by name or number." if usable else "Give another file."
    raise MubridgeError(
        f"{name} {'is cut short or damaged, and ' * is_cut}has {problem}. Its streams are: "
        f"{listed or 'none'}. {remedy}"
    )


def _channels(stream: Stream, hints: Hints) -> tuple[list[Channel], list[int]]:
    """Each channel, and the columns that hold triggers."""
    described = stream.header.findall("desc/channels/channel")
    if len(described) != stream.channels:
        described = [None] * stream.channels
    has_volts = any(declared_microvolts(unit.text or "") for unit in stream.header.iter("unit"))
    channels, triggers = [], []
    for column, (number, own) in enumerate(zip(numbered(stream.channels), described, strict=True)):
        label, kind, unit, factor = (
            "" if own is None else own.findtext(key, "").strip()
            for key in ("label", "type", "unit", "scaling_factor")
        )
        # MNE-LSL gives a unit as a power of ten of volts.
        microvolts = 10.0 ** (6 + int(unit)) if re.fullmatch(r"0|-[369]", unit) else None
        microvolts = microvolts or declared_microvolts(unit)
        if unit and has_volts and not microvolts and not _MARKERS.fullmatch(kind):
            kind = OTHER  # such as an accelerometer, which amplifiers call EEG too
        microvolts = given_microvolts(hints.unit) or microvolts
        if microvolts is None and not unit and _is_from_gui(stream):
            microvolts = 1.0
        kind = kind.casefold().replace("exg", EEG) or EEG
        if _MARKERS.fullmatch(kind) or _MARKERS.fullmatch(label):
            triggers.append(column)
            kind = OTHER
        scale = microvolts and microvolts * (parse_number(factor) or 1)
        channels.append(Channel(label or number, kind_by_name(label, kind), scale))
    return channels, triggers


def _markers(
    stream: Stream, loaded: dict[str, Any], timeline: Timeline, first: float
) -> list[Event]:
    values, stamps = loaded["time_series"], loaded["time_stamps"]
    if stream.text("channel_format") == TEXT:
        labels = [next(filter(str.strip, sample), "") for sample in values]
    else:
        codes = values[:, 0]
        if stream.rate_hz:  # sampled throughout, so an event is where it leaves 0 or changes
            codes = _codes(codes)
            # The GUI's markers last one sample, and its focus does not.
            held = np.count_nonzero((codes[1:] != 0) & (codes[:-1] != 0))
            if _is_gui_extra(stream) and 2 * held > np.count_nonzero(codes):
                return []
            edges = (np.diff(codes, prepend=0) != 0) & (codes != 0)
            codes, stamps = codes[edges], stamps[edges]
        labels = list(map(str, codes))
    onsets = stamps - first if timeline.clock is None else timeline.seconds_at(stamps)
    end_s = timeline.samples / timeline.rate_hz
    return [
        Event(max(onset, 0.0), plain_label(label))
        for onset, label in zip(onsets.tolist(), labels, strict=True)
        if label and -_MARGIN_SECONDS <= onset <= end_s + _MARGIN_SECONDS
    ]
