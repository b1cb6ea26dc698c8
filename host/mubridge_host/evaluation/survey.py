"""A first look at each file, so that a bad one is set aside before any fold depends on it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from mubridge.bundle import REST
from mubridge.errors import MubridgeError
from mubridge_host.dataset import Layout, choose_channels
from mubridge_host.evaluation.resume import digest
from mubridge_host.evaluation.settings import Settings
from mubridge_host.events import find_labels
from mubridge_host.periods import Period, find_periods, match_events
from mubridge_host.recording import Recording
from mubridge_host.validation import Run
from mubridge_host.windows import cut_windows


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
        recording = Recording(entry.path, settings.montage, **asdict(settings.hints))
        labels = {event.label for event in recording.events}
        events = [typed for typed in settings.events if find_labels(typed, labels, recording.name)]
        chosen = choose_channels([recording], settings.channels)
        recording.source(chosen)
        if all(period.name == REST for period in own_periods(recording, events, settings)):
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
    recording = Recording(entry.path, settings.montage, **asdict(settings.hints))
    if _content(recording) != entry.content:
        raise MubridgeError(f"{entry.name} changed during the evaluation. Run it again.")
    return recording


def own_periods(recording: Recording, present: Sequence[str], settings: Settings) -> list[Period]:
    """A file need not have every event: some studies record one movement a run."""
    classes = match_events({typed: settings.events[typed] for typed in present}, [recording])
    return find_periods(recording, classes, settings.trial_seconds)


def cut_run(entry: Entry, layout: Layout, settings: Settings) -> Run:
    recording = reopen(entry, settings)
    periods = own_periods(recording, entry.events, settings)
    return Run(recording, periods, cut_windows(recording, layout.channels, layout.biquads, periods))


def _content(recording: Recording) -> str:
    """BrainVision keeps its scales and events in other files than the samples that are hashed."""
    every = range(len(recording.channels))
    start = next(recording.blocks(every, 0, min(recording.samples, 100))).tolist()
    channels = list(recording.channels), recording.bad_channels
    return digest(recording.identity, recording.events, recording.rate_hz, channels, start)
