"""Trained networks as plain arrays, with batch normalisation folded in. Needs no torch.

The input is the front end's output. No convolution is padded.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

WEIGHTS_FILE = "weights.json"
POWER_HOPS = 12
#: Added to a power whose mean is about 1, so that its log cannot magnify int8's rounding.
POWER_FLOOR = 0.05


@dataclass(frozen=True, eq=False)
class EegNetWeights:
    """spatial, temporal, ELU, mean of each hop, depthwise, pointwise, ELU, mean, dense."""

    spatial: np.ndarray  #: (maps, components)
    temporal: np.ndarray  #: (maps, taps)
    temporal_bias: np.ndarray
    depthwise: np.ndarray  #: (maps, hops)
    pointwise: np.ndarray  #: (maps out, maps in)
    pointwise_bias: np.ndarray
    dense: np.ndarray  #: (classes, maps)
    dense_bias: np.ndarray


@dataclass(frozen=True, eq=False)
class ShallowWeights:
    """kernel, square, mean of POWER_HOPS at every hop, plus POWER_FLOOR, log, mean, dense."""

    kernel: np.ndarray  #: (maps, components, taps): the temporal and spatial layers together
    dense: np.ndarray  #: (classes, maps)
    dense_bias: np.ndarray


Weights = EegNetWeights | ShallowWeights


def to_bytes(networks: Sequence[Weights]) -> bytes:
    """One network is a JSON object, and several are a list of them."""
    stored = [{name: part.tolist() for name, part in asdict(each).items()} for each in networks]
    return json.dumps(stored if len(stored) > 1 else stored[0]).encode()


def from_bytes(data: bytes) -> list[Weights]:
    stored = json.loads(data)
    return [
        (ShallowWeights if "kernel" in each else EegNetWeights)(
            **{name: np.array(values) for name, values in each.items()}
        )
        for each in (stored if isinstance(stored, list) else [stored])
    ]
