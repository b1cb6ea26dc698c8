"""A live EEG stream, read through Lab Streaming Layer."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import NamedTuple

import numpy as np

from mubridge import electrodes, units
from mubridge.errors import MubridgeError
from mubridge.sources import (
    CLOCK_TOLERANCE,
    GIVE_UP_SECONDS,
    RUNNING_COUNTER,
    STALE_SECONDS,
    Chunk,
    Freshness,
    StreamInfo,
)
from mubridge.timing import hop_sizes

try:
    import pylsl as pylsl
    from pylsl.util import LostError
    from pylsl.util import TimeoutError as LslTimeoutError
except RuntimeError as error:
    raise MubridgeError(
        "pylsl cannot load liblsl, which its Linux wheel holds only for x86-64 with glibc 2.35 or "
        "newer. Install liblsl from conda-forge or from source, and name its file in PYLSL_LIB."
    ) from error

BUFFER_SECONDS = 30
SEARCH_SECONDS = 1.0
_SEARCHES = 5
_JITTER_MEMORY_SECONDS = 60
# Some programs stamp samples with Unix time or their own. Such an age says nothing.
_OTHER_CLOCK_SECONDS = 3600
_EEG_TYPES = ("", "eeg", "electroencephalography")
# MNE-LSL and pylsl may give a unit as a power of ten of volts.
_POWERS = {"0": "V", "-3": "mV", "-6": "uV", "-9": "nV"}


class _Channel(NamedTuple):
    label: str = ""
    type: str = ""
    unit: str = ""
    factor: str = ""  #: what an amplifier's raw counts are multiplied by to give `unit`

    @property
    def microvolts(self) -> float | None:
        return units.declared_microvolts(_POWERS.get(self.unit, self.unit))


class StampCounter:
    """Packet counters for the guard, which skip where the timestamps show lost samples.

    Many programs stamp a sample as they send it, so a late stamp may be only jitter. Jitter makes
    up for lost time and a loss never does, so stamps may fall behind by twice what they have
    lately made up.
    """

    def __init__(self, rate_hz: float) -> None:
        self._period = 1 / rate_hz
        self._fading = math.exp(-self._period / _JITTER_MEMORY_SECONDS)
        self._previous: float | None = None
        self._behind = self._ahead = self._jitter = 0.0
        self._count = 0

    def __call__(self, stamps: np.ndarray) -> np.ndarray:
        period, drift = self._period, self._period * CLOCK_TOLERANCE
        counters = []
        for stamp in stamps.tolist():
            delay = 0.0 if self._previous is None else stamp - self._previous - period
            self._previous = stamp
            self._behind = max(0.0, self._behind + delay - drift)
            # Both are capped, so that one long stall cannot hide the losses after it.
            self._ahead = min(max(0.0, self._ahead - delay - drift), STALE_SECONDS / 2)
            self._jitter = max(self._ahead, self._jitter * self._fading)
            if self._behind > period / 2 + 2 * self._jitter:
                self._count += round(min(self._behind, BUFFER_SECONDS) / period)
                self._behind = 0.0
            self._count += 1
            counters.append(self._count % RUNNING_COUNTER.modulus)
        return np.array(counters)


class LslStream:
    """A context manager for the stream called `name`, or else the only one of type EEG.

    `montage` names its EEG channels in order, and `unit` is theirs. Both replace its metadata.
    """

    def __init__(
        self, name: str | None, montage: Sequence[str] | None = None, unit: str | None = None
    ) -> None:
        given_uv = units.given_microvolts(unit)
        self._found = _find(name)
        self._title = title = f"The LSL stream {self._found.name()!r}"
        rate_hz = self._found.nominal_srate()
        if self._found.channel_format() == pylsl.cf_string:
            raise MubridgeError(f"{title} holds text. Name a stream of EEG with --port.")
        if rate_hz == pylsl.IRREGULAR_RATE:
            raise MubridgeError(
                f"{title} has no sampling rate. Name a stream of raw EEG with --port."
            )
        self._sizes = hop_sizes(rate_hz)
        with self._explained():
            channels = _describe(self._connect().info(GIVE_UP_SECONDS))
        columns = _eeg_columns(channels)
        if not columns:
            types = ", ".join(sorted({channel.type for channel in channels}))
            raise MubridgeError(
                f"{title} has no EEG channels, only {types}. Name another stream with --port."
            )
        eeg = [channels[column] for column in columns]
        if not montage and not any(channel.label for channel in eeg):
            raise MubridgeError(
                f"{title} does not name its {len(eeg)} channels. Name them in order with --montage."
            )
        names = electrodes.apply_montage(
            montage or [channel.label or "-" for channel in eeg], len(eeg), "the stream's EEG"
        )
        self._columns = np.array(columns)
        self._scales = np.array(
            [
                0.0 if name == "-" else self._microvolts(channel, name, given_uv)
                for channel, name in zip(eeg, names, strict=True)
            ]
        )
        self.info = StreamInfo(names, rate_hz, title, counter=RUNNING_COUNTER)

    def _microvolts(self, channel: _Channel, name: str, given_uv: float | None) -> float:
        microvolts = given_uv or channel.microvolts
        if microvolts is None:
            said = f"the unit {channel.unit!r}" if channel.unit else "no unit"
            raise MubridgeError(
                f"{self._title} gives {said} for {name}. Say what its numbers are with --unit, "
                "such as --unit uV."
            )
        if self._found.channel_format() in (pylsl.cf_float32, pylsl.cf_double64):
            return microvolts  # these are not raw counts
        try:
            return microvolts * float(channel.factor or 1)
        except ValueError as error:
            raise MubridgeError(
                f"{self._title} gives {name} the scaling factor {channel.factor!r}, which is no "
                "number. Set its program to send microvolts."
            ) from error

    def _connect(self) -> pylsl.StreamInlet:
        # A stream that came back might have other channels or another unit.
        return pylsl.StreamInlet(self._found, BUFFER_SECONDS, recover=False, as_numpy=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except LostError as error:
            raise MubridgeError(
                f"{self._title} has gone. Start it in its program, then run again."
            ) from error
        except LslTimeoutError as error:
            raise MubridgeError(
                f"{self._title} does not answer. Check its program, and that no firewall on "
                f"{self._found.hostname()!r} blocks LSL's TCP and UDP ports."
            ) from error

    def __enter__(self) -> "LslStream":
        self._inlet = self._connect()
        with self._explained():
            self._inlet.time_correction(GIVE_UP_SECONDS)  # only the first estimate takes time
        return self

    def __exit__(self, *_: object) -> None:
        del self._inlet  # pylsl disconnects in its destructor

    def chunks(self) -> Iterator[Chunk]:
        """Samples as each hop completes. In a silence, an empty stale chunk now and then."""
        count = StampCounter(self.info.rate_hz)
        first_second: list[np.ndarray] | None = []
        with self._explained():
            self._inlet.open_stream(GIVE_UP_SECONDS)
            self._inlet.flush()  # of what came since an earlier call
            for values, stamps, stale in self._reads():
                samples = values.take(self._columns, 1) * self._scales
                yield Chunk(samples, count(stamps), stale)
                if first_second is not None:
                    first_second.append(samples)
                    if sum(map(len, first_second)) >= self.info.rate_hz:
                        units.check_plausible(np.concatenate(first_second), self._title)
                        first_second = None

    def _reads(self) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
        sizes = cycle(self._sizes)
        missing = next(sizes)
        freshness = Freshness(self.info.rate_hz, time.monotonic())
        while True:
            wanted = max(missing, self._inlet.samples_available())
            values, stamps = map(np.asarray, self._inlet.pull_chunk(STALE_SECONDS, wanted))
            now = time.monotonic()
            late = len(stamps) < missing or self._old(stamps[0])
            stale = freshness.is_stale(len(stamps), now, late)
            missing -= len(stamps)
            while missing <= 0:
                missing += next(sizes)
            yield values, stamps, stale
            if now - freshness.read_at > GIVE_UP_SECONDS:
                raise MubridgeError(
                    f"{self._title} has sent no samples for {GIVE_UP_SECONDS} s. "
                    "Check its amplifier, and that its program is streaming, then run again."
                )

    def _old(self, stamp: float) -> bool:
        age = pylsl.local_clock() - stamp - self._inlet.time_correction(0.0)
        return STALE_SECONDS < age < _OTHER_CLOCK_SECONDS


def _find(name: str | None) -> pylsl.StreamInfo:
    # liblsl would paste a name into an XPath query, so ask for every stream and compare here.
    streams = matches = []
    for _ in range(_SEARCHES):
        streams = pylsl.resolve_streams(SEARCH_SECONDS)
        matches = [
            stream
            for stream in streams
            if (stream.type().casefold() == "eeg" if name is None else stream.name() == name)
        ]
        if matches:
            break
    if len(matches) == 1:
        return matches[0]
    wanted = "of type EEG" if name is None else f"called {name!r}"
    if matches:
        remedy = "Name one with --port" if name is None else "Stop or rename all but one"
        raise MubridgeError(f"There are several LSL streams {wanted}: {_list(matches)}. {remedy}.")
    others = f", only {_list(streams)}. Name one with --port, or start" if streams else ". Start"
    raise MubridgeError(
        f"There is no LSL stream {wanted}{others} it in the amplifier's program, on this network."
    )


def _list(streams: Sequence[pylsl.StreamInfo]) -> str:
    """Quoted, since names have spaces and anyone on the network can put anything in them."""
    return ", ".join(sorted(f"{stream.name()!r} on {stream.hostname()!r}" for stream in streams))


def _describe(stream: pylsl.StreamInfo) -> list[_Channel]:
    channels = []
    node = stream.desc().child("channels").child("channel")
    while not node.empty():
        fields = ("label", "type", "unit", "scaling_factor")
        channels.append(_Channel(*(node.child_value(field).strip() for field in fields)))
        node = node.next_sibling("channel")
    # With too few or too many entries, there is no telling which channel each describes.
    count = stream.channel_count()
    return channels if len(channels) == count else [_Channel()] * count


def _eeg_columns(channels: Sequence[_Channel]) -> list[int]:
    columns = [i for i, channel in enumerate(channels) if channel.type.casefold() in _EEG_TYPES]
    if not any(channels[i].microvolts for i in columns):
        return columns
    # BrainAmp's trigger has the type EEG, and differs from the electrodes only by its unit.
    return [i for i in columns if channels[i].microvolts or not channels[i].unit]
