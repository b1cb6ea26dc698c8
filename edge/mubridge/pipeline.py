"""Guard, front end, decoder and policy: the one path from samples to decisions."""

from collections.abc import Iterator
from typing import NamedTuple

from mubridge import decoders
from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.guard.faults import Fault
from mubridge.intake import Intake
from mubridge.policy import Policy
from mubridge.sources import Chunk, Source, StreamInfo


class Decision(NamedTuple):
    time_s: float  #: the end of the newest sample used, counted in samples from the first
    probabilities: list[float] | None  #: in the bundle's class order; None without a valid window
    command: str | None  #: the class, on the hop where the policy fires
    fault: Fault | None
    channel: str | None = None  #: where the fault is, if in one channel
    burst: bool = False  #: the window passed the guard, but is too unlike the usual EEG to act on

    @property
    def evidence(self) -> list[float] | None:
        """What the policy was given."""
        return None if self.burst else self.probabilities


class Pipeline:
    def __init__(self, bundle: Bundle, info: StreamInfo) -> None:
        if info.rate_hz < 2 * bundle.band_hz[1]:
            raise MubridgeError(
                f"{info.name} is sampled at {info.rate_hz:g} Hz, which cannot hold the bundle's "
                f"band up to {bundle.band_hz[1]:g} Hz. Use a faster source."
            )
        self._intake = Intake(
            info,
            bundle.channels,
            bundle.biquads.real,
            bundle.spatial.real,
            bundle.rate_hz,
            bundle.quiet_uv,
            bundle.cleaning,
        )
        self.decoder, self._decode = decoders.start(bundle)
        self._adapt = getattr(self.decoder, "adapt", None)
        self._decide = Policy(bundle.policy).update
        self._window_hops = bundle.window_hops
        self._classes = bundle.classes

    def push(self, chunk: Chunk) -> list[Decision]:
        """A decision for each hop that this chunk completes."""
        decisions = []
        for time_s, signal, clean_hops, fault, channel in self._intake.push(chunk):
            probabilities = self._decode(signal) if clean_hops else None
            burst = False
            if fault or clean_hops < self._window_hops:
                probabilities = None
            elif self._adapt:
                probabilities, burst = self._adapt(probabilities)
            fired = self._decide(None if burst else probabilities)
            command = None if fired is None else self._classes[fired]
            decisions.append(Decision(time_s, probabilities, command, fault, channel, burst))
        return decisions


def decode(bundle: Bundle, source: Source) -> Iterator[Decision]:
    """Every decision from a source, as fast as it gives samples."""
    pipeline = Pipeline(bundle, source.info)
    for chunk in source.chunks():
        yield from pipeline.push(chunk)
