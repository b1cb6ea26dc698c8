"""The user's own network, run on the whole window every hop. docs/importing.md describes it."""

import json
import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

from mubridge.decoders.imported_resampling import samples_needed, window_resampler
from mubridge.decoders.imported_runtimes import RUNTIMES, Network, Shape
from mubridge.decoders.sliding import sliding_window
from mubridge.decoders.softmax import softmax

if TYPE_CHECKING:
    from mubridge.bundle import Bundle

INTERFACE_FILE = "interface.json"
RATES_HZ = (32, 2048)
SCORES = ("logits", "probabilities")
STANDARDISED_AXIS = {"channel": 0, "window": None}
_SUM_TOLERANCE = 0.05  # each int8 probability is rounded to 1/256


@dataclass(frozen=True)
class Interface:
    """What the network takes and gives."""

    file: str
    rate_hz: float
    samples: int
    layout: str  #: a letter for each axis of the input: C channels, T time, 1 neither
    standardise: str | None
    scores: str
    outputs: tuple[str, ...]  #: the classes, in the network's order

    def __post_init__(self) -> None:
        if (
            not RATES_HZ[0] <= self.rate_hz <= RATES_HZ[1]
            or self.samples < 2
            or self.layout.replace("1", "") not in ("CT", "TC")
            or self.standardise not in (None, *STANDARDISED_AXIS)
            or self.scores not in SCORES
        ):
            raise ValueError(f"{INTERFACE_FILE} is malformed")

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()


def read_interface(bundle: "Bundle") -> Interface:
    stored = json.loads(bundle.files[INTERFACE_FILE])
    return Interface(**stored | {"outputs": tuple(stored["outputs"])})


def input_shape(layout: str, channels: int, samples: int) -> Shape:
    return tuple({"C": channels, "T": samples, "1": 1}[axis] for axis in layout)


def are_probabilities(scores: list[float]) -> bool:
    return min(scores) >= 0 and abs(sum(scores) - 1) <= _SUM_TOLERANCE


class WindowScorer:
    """(samples, channels) at the network's rate in, its own scores out."""

    def __init__(self, network: Network, interface: Interface, channels: int) -> None:
        buffer, self._run = network.bind(input_shape(interface.layout, channels, interface.samples))
        if interface.layout.index("T") < interface.layout.index("C"):
            self._input = buffer.reshape(interface.samples, channels)
        else:
            self._input = buffer.reshape(channels, interface.samples).T
        self._standardise = interface.standardise

    def __call__(self, window: np.ndarray) -> list[float]:
        if self._standardise:
            axis = STANDARDISED_AXIS[self._standardise]
            window = window - window.mean(axis)
            window /= np.sqrt((window * window).mean(axis)) + 1e-30
        self._input[...] = window
        return self._run()


class ImportedDecoder:
    def __init__(self, bundle: "Bundle", network: Network | None = None) -> None:
        """`network` is the bundle's own, for a caller that has opened it on another processor."""
        interface = read_interface(bundle)
        rates, size = (bundle.rate_hz, interface.rate_hz), bundle.window_samples
        if samples_needed(interface.samples, *rates) > size:
            raise ValueError("the network does not fit its window")
        network = network or RUNTIMES[interface.file](bundle.files[interface.file])
        self._score = WindowScorer(network, interface, bundle.components)
        self._resample = window_resampler(size, interface.samples, *rates)
        self._gives_logits = interface.scores == "logits"

        outputs = interface.outputs
        count = len(self._score(np.zeros((interface.samples, bundle.components))))
        if len(outputs) != max(count, 2) or {*outputs, bundle.classes[0]} != set(bundle.classes):
            raise ValueError("the network does not fit its classes")
        # A network with no rest class has its rest read from a zero after its last output.
        self._order = [outputs.index(name) if name in outputs else -1 for name in bundle.classes]
        self._slide = sliding_window(size, bundle.hop_samples, bundle.components)

    def step(self, signal: np.ndarray) -> list[float] | None:
        scores = self._score(self._resample(self._slide(signal)))
        if not math.isfinite(sum(scores)):
            return None
        if len(scores) == 1:  # a lone sigmoid unit speaks for the second class
            scores = [0.0 if self._gives_logits else 1 - scores[0], scores[0]]
        if self._gives_logits:
            scores = softmax(scores)
        elif not are_probabilities(scores):
            return None
        total = sum(scores)
        scores.append(0.0)
        return [scores[index] / total for index in self._order]
