"""The tables beside a recording: its events and, in a BIDS tree, its channels."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from mubridge.errors import MubridgeError
from mubridge.recorder import bids, brainvision
from mubridge.units import declared_microvolts
from mubridge_host.events import Event, in_order, plain_label
from mubridge_host.readers.contents import Channel, Contents, kind_by_name
from mubridge_host.readers.event_table import Listed, joined, read_listed
from mubridge_host.readers.hints import Hints
from mubridge_host.tables import MISSING, read_table

_BIDS_NAME = re.compile(r"(sub-[^_]+(?:_[a-z]+-[^_]+)*)_i?eeg")
_BIDS_LEVELS = 4  # the root, the subject, the session and `eeg`
_BIDS_KINDS = {"heog": "eog", "veog": "eog"}
_PLACEHOLDER = "{name}"


def _inherited(path: Path, stem: str, suffix: str) -> Path | None:
    """BIDS's nearest table whose entities are all the recording's."""
    if not (named := _BIDS_NAME.fullmatch(stem)):
        return None
    entities, folders = set(named[1].split("_")), path.absolute().parents[:_BIDS_LEVELS]
    roots = (n for n, own in enumerate(folders) if (own / "dataset_description.json").exists())
    for folder in folders[: next(roots, 0) + 1]:
        tables = {table: table.name.split("_") for table in sorted(folder.glob(f"*{suffix}.tsv"))}
        fitting = [
            table
            for table, (*own, last) in tables.items()
            if last == f"{suffix}.tsv" and entities.issuperset(own) and table.stat().st_size
        ]
        if fitting:
            return max(fitting, key=lambda table: len(tables[table]))
    return None


def with_tables(
    contents: Contents, path: Path | None, stem: str, hints: Hints, is_bids: bool
) -> Contents:
    """As the tables correct it. `hints` has the table of events that was found, if one was."""
    if path:
        contents = _with_channel_table(contents, path, stem)
    if hints.event_table:
        listed = _all_events(contents, Path(hints.event_table), is_bids, stem, hints)
        contents = replace(contents, events=listed.events, notes=(*contents.notes, *listed.notes))
    return replace(contents, timeline=None)  # it is as long as a channel


def _with_channel_table(contents: Contents, path: Path, stem: str) -> Contents:
    """Its types and status hold. Its units hold only where the file itself has none."""
    if not (found := _inherited(path, stem, "channels")):
        return contents
    rows = {row.cells["name"].casefold(): row.cells for row in read_table(found, "name").rows}

    def described(channel: Channel) -> Channel:
        cells = rows.get(channel.name.strip().casefold(), {})
        if (kind := cells.get("type", "").casefold()) not in MISSING:
            channel = replace(channel, kind=kind_by_name(channel.name, _BIDS_KINDS.get(kind, kind)))
        microvolts = declared_microvolts(cells.get("units", "").replace("micro", "u", 1))
        microvolts = microvolts or declared_microvolts(cells.get("units", ""))
        if microvolts and (channel.assumed or channel.microvolts is None):
            channel = replace(channel, microvolts=microvolts / (channel.assumed or 1))
        return replace(
            channel, is_bad=channel.is_bad or cells.get("status", "").casefold() == "bad"
        )

    notes = contents.notes
    if not any(channel.name.strip().casefold() in rows for channel in contents.channels):
        notes += (f"{found.name} names no channel of {path.name}, and is not used.",)
    return replace(contents, channels=tuple(map(described, contents.channels)), notes=notes)


def find_event_table(path: Path | None, stem: str, hints: Hints) -> tuple[Path | None, bool]:
    """The table, if there is one, and whether it is BIDS's."""
    if hints.event_table:
        given = Path(str(hints.event_table).replace(_PLACEHOLDER, stem))
        beside = path.parent / given if path else given
        is_pattern = _PLACEHOLDER in str(hints.event_table)
        order = (beside, given) if is_pattern else (given, beside)
        return next(filter(Path.is_file, order), order[0]), False
    if not path:
        return None, False
    if found := _inherited(path, stem, "events"):
        return found, True
    names = (f"{stem}{joint}events.{ending}" for joint in "_-." for ending in ("tsv", "csv"))
    tables = [table for name in names if (table := path.with_name(name)).is_file()]
    if len(tables) > 1:
        raise MubridgeError(
            f"The events of {path.name} could be in {tables[0].name} or {tables[1].name}. Choose "
            "with --event-table."
        )
    return next(iter(tables), None), False


def _all_events(contents: Contents, table: Path, is_bids: bool, stem: str, hints: Hints) -> Listed:
    if not (contents.is_ours and is_bids):
        listed = read_listed(table, stem, contents, hints, is_bids)
        return joined(contents.events, listed, contents.rate_hz)
    # Our recorder writes each event to both files, and a power cut may leave either one short.
    added: list[Event] = []
    with suppress(MubridgeError):
        if table.read_bytes().endswith(b"\n"):
            added += read_listed(table, stem, contents, hints, is_bids).events
    written = {_as_listed(event, contents.rate_hz) for event in contents.events}
    added = [e for e in added if (round(e.onset_s * contents.rate_hz), e.label) not in written]
    return Listed(in_order([*contents.events, *added], contents.rate_hz))


def _as_listed(event: Event, rate_hz: float) -> tuple[int, str]:
    kind, _, label = event.label.partition("/")
    row = bids.event_row(brainvision.Marker(kind, label, event.onset_s), rate_hz)
    return round(event.onset_s * rate_hz), plain_label(row.split("\t")[2])
