"""From chunks of any size to guarded, filtered hops. Training and decoding both read these."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from mubridge import electrodes
from mubridge.cleaning import CleanedPowerCheck, Cleaning
from mubridge.errors import MubridgeError
from mubridge.front_end import FrontEnd
from mubridge.guard.faults import Fault
from mubridge.guard.packets import CounterCheck
from mubridge.guard.waveform import PowerCheck, RawCheck
from mubridge.sources import Chunk, StreamInfo
from mubridge.timing import hop_sizes, hops

SETTLE_HOPS = hops(0.4)

#: The end of the hop's newest sample in seconds; its filtered signal; how many hops in a row,
#: this one included, have been clean; what is wrong with it; and in which channel.
Hop = tuple[float, np.ndarray, int, Fault | None, str | None]


class Intake:
    def __init__(
        self,
        info: StreamInfo,
        channels: Sequence[str],
        sections: np.ndarray,
        spatial: np.ndarray,
        rate_hz: int,
        quiet_uv: Sequence[float] = (),
        cleaning: Cleaning | None = None,
    ) -> None:
        self._info, self._channels = info, (*channels, *(cleaning.cleaned if cleaning else ()))
        picks = electrodes.pick(channels, info.channels, info.name)
        self._picks = None if picks == list(range(len(info.channels))) else np.array(picks)
        self._front_end = FrontEnd(sections, spatial, rate_hz, info.rate_hz)
        self._check_raw = RawCheck(len(picks), info.rate_hz, info.rail_uv)
        self.bands = bands = self._front_end.bands  #: the newest hop's, before projection
        self._check_power = (
            CleanedPowerCheck(bands, quiet_uv, cleaning)
            if cleaning
            else PowerCheck(bands, quiet_uv)
        )
        self._check_counters = info.counter and CounterCheck(info.counter, info.rate_hz)
        self._sizes = cycle(hop_sizes(info.rate_hz))
        self._size = next(self._sizes)
        self._waiting: np.ndarray | None = None
        self._counters: list[float] = []
        self._consumed = 0
        self._stale_until = 0
        self._settling = SETTLE_HOPS
        self._clean_hops = 0

    def push(self, chunk: Chunk) -> Iterator[Hop]:
        """Yield the hops that this chunk completes. Exhaust the result before the next push."""
        samples = np.asarray(chunk.samples, np.float64)
        if samples.shape[1:] != (len(self._info.channels),):
            raise MubridgeError(
                f"Samples must be shaped (samples, {len(self._info.channels)}), "
                f"not {samples.shape}."
            )
        if self._picks is not None:
            samples = samples.take(self._picks, 1)
        if self._waiting is not None:
            samples = np.concatenate([self._waiting, samples])
        if self._check_counters and chunk.counters is not None:
            self._counters += chunk.counters.tolist()
        if chunk.stale:
            self._stale_until = self._consumed + len(samples) + 1

        start = 0
        while (end := start + self._size) <= len(samples):
            signal, fault, channel = self._step(samples[start:end], self._counters[start:end])
            self._consumed += self._size
            self._size = next(self._sizes)
            start = end
            yield self._consumed / self._info.rate_hz, signal, self._clean_hops, fault, channel
        self._waiting = samples[start:].copy() if start < len(samples) else None
        del self._counters[:start]

    def _step(
        self, raw: np.ndarray, counters: list[float]
    ) -> tuple[np.ndarray, Fault | None, str | None]:
        signal = self._front_end.step(raw)
        loss = self._check_counters(counters) if self._check_counters else None
        finding = self._check_raw(raw)
        if self._consumed < self._stale_until:
            finding = Fault.STALE, None
        elif loss is Fault.GAP:
            finding = loss, None
        elif finding is None:
            finding = self._check_power(self._settling > 0)
        if finding is None:
            if self._settling:
                self._settling -= 1
            else:
                self._clean_hops += 1
            return signal, loss, None
        fault, index = finding
        self._clean_hops = 0
        if fault not in (Fault.MUSCLE, Fault.QUIET):  # these leave nothing ringing in the filters
            self._front_end.restart()
            self._settling = SETTLE_HOPS
        return signal, fault, None if index is None else self._channels[index]
