"""Opens each recording once, for its cues, channels and rate."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mubridge import electrodes
from mubridge.errors import MubridgeError
from mubridge_host.analysis import physionet
from mubridge_host.analysis.people import Run, Wanted, some
from mubridge_host.events import find_labels
from mubridge_host.recording import Recording

_LABELS_SHOWN = 20


def _tidy(events: Mapping[Any, str], wanted: Wanted) -> dict[str, str]:
    if not isinstance(events, Mapping):
        raise MubridgeError('Give the events as a dict, such as {"T1": "left", "T2": "right"}.')
    typed = {str(label): " ".join(str(name).lower().split()) for label, name in events.items()}
    # Rest is what lies before each cue.
    typed = {label: name for label, name in typed.items() if name not in ("rest", "relax")}
    unknown = [name for name in typed.values() if not wanted.accepts(name)]
    if unknown or not typed:
        raise MubridgeError(
            f"This cannot use {some(unknown) or 'rest alone'}. Give --events like {wanted.example}."
        )
    return typed


class Survey:
    def __init__(
        self, wanted: Wanted, events: Mapping[Any, str] | None, reading: Mapping[str, Any]
    ) -> None:
        typed = None if events is None else _tidy(events, wanted)
        self._wanted, self._typed, self._reading = wanted, typed, reading
        self._unfound = set(typed or ())
        self._labels: set[str] = set()
        self._uncued: list[str] = []
        self._seen: set[str] = set()
        self._names: dict[bytes, str] = {}
        self.channels: list[str] = []
        self.rates_hz: set[float] = set()

    def label(self, runs: Sequence[Run]) -> tuple[Run, ...]:
        labelled = []
        for run in runs:
            recording = Recording(run.source, **self._reading)
            classes = self._classes(run, recording)
            if not classes:
                self._uncued.append(recording.name)
                continue
            self._refuse_copy(recording)
            own = [name for name in recording.channels if name != "-"]
            self.channels = electrodes.shared(self.channels, own) if self.rates_hz else own
            if not self.channels:
                raise MubridgeError(
                    f"{recording.name} shares no channel with the recordings before it. Leave it "
                    "out with --files, or name the channels with --montage."
                )
            self._seen.update(own)
            self.rates_hz.add(recording.rate_hz)
            labelled.append(replace(run, classes=tuple(classes.items())))
        return tuple(labelled)

    def _refuse_copy(self, recording: Recording) -> None:
        """A copy would count twice in a test, and sit on both sides of a fold."""
        middle = recording.samples // 2
        every, stop = range(len(recording.channels)), min(middle + 500, recording.samples)
        steps = np.diff(next(recording.blocks(every, middle, stop)), axis=0)
        # Signs alone, so that the same EEG in another format or unit is known too.
        mark = hashlib.sha256((steps > 0).tobytes()).digest()
        if mark in self._names and (steps > 0).any():
            raise MubridgeError(
                f"{recording.name} holds the same EEG as {self._names[mark]}. Give each recording "
                "once; --files chooses within a folder."
            )
        self._names[mark] = recording.name

    def _classes(self, run: Run, recording: Recording) -> dict[str, str]:
        labels = {event.label for event in recording.events}
        self._labels.update(sorted(labels)[: _LABELS_SHOWN + 1])
        task = physionet.task_of(run.source)
        typed = self._typed or (task and task.events)
        if not typed:
            bare = {label: label.removeprefix("Stimulus/").lower() for label in sorted(labels)}
            return {
                label: name for label, name in bare.items() if self._wanted.label.fullmatch(name)
            }
        classes: dict[str, str] = {}
        for text, name in typed.items():
            if not self._wanted.accepts(name):
                continue
            for label in find_labels(text, labels, recording.name):
                self._unfound.discard(text)
                if classes.setdefault(label, name) != name:
                    raise MubridgeError(f"--events gives {label} two classes. Give it one.")
        return classes

    def check(self, notes: list[str]) -> None:
        if self._unfound or not self.rates_hz:
            unfound = some(sorted(self._unfound))
            lacking = f"the event {unfound}" if unfound else "an event that names its movement"
            raise MubridgeError(
                f"No recording has {lacking}. Their events are "
                f"{some(sorted(self._labels), _LABELS_SHOWN) or 'none'}. Give --events like "
                f"{self._wanted.example}."
            )
        if self._uncued:
            notes.append(f"Left out, since they have no cue: {some(self._uncued)}.")
        seen = sorted(self._seen)
        if partial := sorted({*seen} - {*electrodes.shared(seen, self.channels)}):
            notes.append(f"Left out, since some recordings lack them: {some(partial)}.")
