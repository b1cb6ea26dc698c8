"""A first look at each file, so that a bad one is set aside before any fold depends on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mubridge import electrodes
from mubridge.bundle import REST
from mubridge.errors import MubridgeError
from mubridge_host import band_pass
from mubridge_host.evaluation.resume import digest
from mubridge_host.evaluation.settings import Settings
from mubridge_host.events import find_labels
from mubridge_host.periods import find_periods, match_events
from mubridge_host.recording import Recording, default_channels
from mubridge_host.validation import Run
from mubridge_host.windows import RATE_HZ, cut_windows


@dataclass(frozen=True)
class Entry:
    person: str
    day: str
    name: str  #: its path inside the folder
    path: Path
    content: str = ""  #: a hash of all that is read from it
    present: tuple[str, ...] = ()  #: its channels
    chosen: tuple[str, ...] = ()  #: those that training on it alone would use
    events: tuple[str, ...] = ()  #: those of the user's events that it has
    error: str = ""


def survey(entry: Entry, settings: Settings) -> Entry:
    try:
        recording = Recording(entry.path, settings.montage, settings.unit)
        labels = {event.label for event in recording.events}
        events = [typed for typed in settings.events if find_labels(typed, labels, recording.name)]
        chosen = tuple(map(electrodes.clean_name, settings.channels or default_channels(recording)))
        recording.source(chosen)
        classes = match_events({typed: settings.events[typed] for typed in events}, [recording])
        periods = find_periods(recording, classes, settings.trial_seconds)
        if all(period.name == REST for period in periods):
            raise MubridgeError(
                f"{recording.name} has no trial of a movement in --events. Its events are: "
                f"{', '.join(sorted(labels)[:20]) or 'none'}. Correct --events, or leave it out "
                "with --files."
            )
        return replace(
            entry,
            content=_content(recording),
            present=tuple(recording.channels),
            chosen=chosen,
            events=tuple(events),
        )
    except MubridgeError as error:
        return replace(entry, error=str(error))


def reopen(entry: Entry, settings: Settings) -> Recording:
    recording = Recording(entry.path, settings.montage, settings.unit)
    if _content(recording) != entry.content:
        raise MubridgeError(f"{entry.name} changed during the evaluation. Run it again.")
    return recording


def own_events(entry: Entry, settings: Settings) -> dict[str, str]:
    return {typed: settings.events[typed] for typed in entry.events}


def cut_run(entry: Entry, channels: Sequence[str], settings: Settings) -> Run:
    recording = reopen(entry, settings)
    classes = match_events(own_events(entry, settings), [recording])
    periods = find_periods(recording, classes, settings.trial_seconds)
    biquads = band_pass.design(settings.band, RATE_HZ)
    return Run(recording, periods, cut_windows(recording, channels, biquads, periods))


def _content(recording: Recording) -> str:
    """BrainVision keeps its scales and events in other files than the samples that are hashed."""
    every = range(len(recording.channels))
    start = next(recording.blocks(every, 0, min(recording.samples, 100))).tolist()
    channels = list(recording.channels), recording.bad_channels
    return digest(recording.identity, recording.events, recording.rate_hz, channels, start)
