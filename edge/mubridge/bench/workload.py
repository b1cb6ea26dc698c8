"""A bundle, with the simulated EEG that it is timed on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mubridge import electrodes
from mubridge.bench.result import printable
from mubridge.bundle import BUILTIN, Bundle, locate
from mubridge.checksum import checksum
from mubridge.emulator.cyton import MAX_CHANNELS, board_for
from mubridge.emulator.user import SimulatedUser
from mubridge.guard.faults import Fault
from mubridge.intake import SETTLE_HOPS
from mubridge.pipeline import Pipeline
from mubridge.sources import Chunk, StreamInfo
from mubridge.timing import HOP_SECONDS

_GAINS = (1, 2, 4, 8)


@dataclass(frozen=True, eq=False)
class Workload:
    name: str  #: with no folders, since results are published
    path: Path
    sha256: str
    bundle: Bundle

    @classmethod
    def open(cls, given: str | Path) -> "Workload":
        bundle, path = Bundle.load(given), locate(given)
        name = path.name if path == Path(given) else BUILTIN + path.stem
        digest = checksum(path)
        return cls(printable(name), path.resolve(), digest, bundle)

    @property
    def info(self) -> StreamInfo:
        """The stream of the smallest Cyton that has these channels, or else of the largest."""
        _, rate_hz = board_for(min(len(self.bundle.channels), MAX_CHANNELS))
        return StreamInfo(self.bundle.channels, rate_hz)

    @property
    def warm_up_hops(self) -> int:
        return SETTLE_HOPS + self.bundle.window_hops

    def samples(self, hops: int) -> np.ndarray:
        """The warm-up, then that many hops."""
        info = self.info
        # Timing does not depend on where the electrodes are, so an unknown one sits at Cz.
        places = [name if electrodes.position(name) else "Cz" for name in info.channels]
        hop = round(HOP_SECONDS * info.rate_hz)
        samples = SimulatedUser(places, int(info.rate_hz)).read((self.warm_up_hops + hops) * hop)
        # The guard would find this user too quiet for a bundle of a person with strong rhythms,
        # and the decoder would then not run.
        head = samples[: 2 * self.warm_up_hops * hop]
        for gain in _GAINS:
            decisions = Pipeline(self.bundle, info).push(Chunk(gain * head - (gain - 1) * head[0]))
            if all(decision.fault is not Fault.QUIET for decision in decisions):
                offsets = (gain - 1) * head[0]
                samples *= gain
                samples -= offsets
                break
        return samples
