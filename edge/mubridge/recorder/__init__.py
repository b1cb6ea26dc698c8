"""Appends a live run to the disk as it happens. docs/formats.md specifies the files."""

import csv
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from mubridge import electrodes
from mubridge.bundle import Bundle
from mubridge.decision_log import DecisionLog
from mubridge.errors import MubridgeError
from mubridge.link import Frame
from mubridge.pipeline import Decision
from mubridge.recorder import bids
from mubridge.recorder.appending import AppendedFile
from mubridge.recorder.brainvision import BAD, RESPONSE, STALE, Encoder, Marker
from mubridge.relay import Relay
from mubridge.sources import Chunk, StreamInfo

COMMIT_SECONDS = 0.4
CLOSING_SECONDS = 30
# A source checks its wiring or unit on this much signal, and what it refuses is not kept.
_TRIAL_SECONDS = 1
_FRAME_COLUMNS = "time_s frame action hands acknowledged state notice left_percent right_percent"

Job = Callable[[], object]


class Recorder:
    """A context manager whose methods never wait for the disk. They raise if it has failed.

    `persist` runs each write, and may make room and run it again after an OSError.
    A recording with no samples, or one that an error ends in its first second, leaves nothing.
    If the place has an allowance, a bound or a failed write ends the recording and not the run.
    """

    def __init__(
        self,
        place: bids.Place,
        info: StreamInfo,
        bundle: Bundle | None = None,
        persist: Callable[[Job], object] = lambda write: write(),
    ) -> None:
        self._place, self._info, self._bundle, self._persist = place, info, bundle, persist
        self._allowance = place.allowance
        self._probation_seconds = place.allowance.probation_seconds if place.allowance else 0
        self._encoder = Encoder(info, place.header.stem)
        electrodes.pick(self._encoder.channels, info.channels, info.name)  # each name once
        raw = (place.raw(ending) for ending in ("eeg.eeg", "eeg.vmrk", "events.tsv"))
        derived = map(place.derived, ("decisions.csv", "frames.csv", "model.mubridge"))
        self._files = [AppendedFile(path) for path in (*raw, *derived)]
        self._eeg, self._markers, self._events, decisions, frames, self._model = self._files
        self._markers.write(self._encoder.marker_header())
        self._events.write(bids.EVENTS_HEADER)
        self._decisions = bundle and DecisionLog(decisions, bundle.classes)
        self._frame_row = csv.writer(frames, lineterminator="\n").writerow
        self._frame_row(_FRAME_COLUMNS.split())
        self._chunks: list[Chunk] = []
        self._jobs: list[Job] = []
        self._samples = 0
        self._wanted = self._begun = self._published = self._enlisted = False
        self._relay: Relay[Job] = Relay(self._store, every_seconds=COMMIT_SECONDS)

    def __enter__(self) -> "Recorder":
        self._relay.__enter__()
        return self

    def __exit__(self, _kind: object = None, error: object = None, *_: object) -> None:
        stalled = False
        try:
            if not isinstance(error, Exception):
                self._relay.put(self._want)
            stalled = not self._relay.close(CLOSING_SECONDS)
        finally:
            if not stalled:  # or else its thread still has the files
                self._tidy()
        if stalled:
            raise self._stall()

    def _tidy(self) -> None:
        for file in self._files:
            file.close()
        if not (self._published and self._wanted):
            with suppress(OSError):
                for path in self._place.files() if self._begun else ():
                    path.unlink()
            self._place.release()

    def hop(self, chunk: Chunk, decisions: Sequence[Decision], frames: Sequence[Frame]) -> None:
        """A chunk, what was decided from it, and what was then sent to the controller."""
        self._put(partial(self._gather, chunk, decisions, frames))

    def mark(self, marker: Marker) -> None:
        self._put(partial(self._gather_marker, marker))

    def afterwards(self, job: Job) -> None:
        """Run it, away from the loop, once all that came before is on the disk."""
        self._put(partial(self._jobs.append, job))

    def _put(self, gather: Job) -> None:
        # After a gap, every later sample and marker would be at the wrong time.
        if not self._relay.dropped:
            self._relay.put(gather)
        if self._relay.dropped:
            raise self._stall()

    def _stall(self) -> MubridgeError:
        return MubridgeError(f"The disk under {self._place.root} has stalled. Check it.")

    def _want(self) -> None:
        self._wanted = True

    def _gather(self, chunk: Chunk, decisions: Sequence[Decision], frames: Sequence[Frame]) -> None:
        count, rate_hz = len(chunk.samples), self._info.rate_hz
        if chunk.stale:
            self._gather_marker(Marker(BAD, STALE, self._samples / rate_hz, count / rate_hz))
        if count and self._samples >= max(_TRIAL_SECONDS, self._probation_seconds) * rate_hz:
            self._want()
        self._samples += count
        if count and self._encoder.channels:
            self._chunks.append(chunk)
        for decision in decisions:
            assert self._decisions
            self._decisions.write(decision)
            if decision.command:
                self._gather_marker(
                    Marker(RESPONSE, f"command {decision.command}", decision.time_s)
                )
        time_s = round(self._samples / rate_hz, 8)
        for number, action, hands, status in frames:
            answer = status.acknowledged, status.state, status.notice, *status.readings
            self._frame_row([time_s, number, action, hands, *answer])

    def _gather_marker(self, marker: Marker) -> None:
        self._markers.write(self._encoder.marker(marker))
        self._events.write(bids.event_row(marker, self._info.rate_hz))

    def _store(self, batch: list[Job]) -> None:
        if self._allowance and self._allowance.refusal:
            return
        for gather in batch:
            gather()
        if self._chunks:
            self._eeg.write(self._encoder.samples(self._chunks))
            self._chunks.clear()
        try:
            if (self._published or self._eeg.pending) and self._may_write():
                self._persist(self._commit)
        except OSError as error:
            if self._allowance:
                return self._allowance.fail(error)
            kept = " What came before is kept." * (self._published and self._wanted)
            raise MubridgeError(
                f"Cannot record into {self._place.root}: {error.strerror}.{kept} "
                "Free some space or choose another folder, then start again."
            ) from error
        while self._jobs:
            self._persist(self._jobs.pop(0))

    def _may_write(self) -> bool:
        if self._probation_seconds and not self._wanted:
            return False
        size = sum(file.pending for file in self._files)
        return not self._allowance or self._allowance.spend(size)

    def _commit(self) -> None:
        if not self._begun:
            self._place.require_unused()
            self._begun = True
            if self._bundle:
                self._model.write(self._bundle.to_bytes())
        if not self._published:
            self._place.describe(self._info, self._encoder.channels)
        for file in self._files:
            file.commit()
        if not self._published:
            self._place.publish(self._encoder.header())
            self._published = True
        if self._wanted and not self._enlisted:
            self._place.enlist()
            self._enlisted = True
