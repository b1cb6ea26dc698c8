"""A trained EEGNet as plain arrays, with batch normalisation folded in. Needs no torch."""

import json
from dataclasses import dataclass, fields

import numpy as np

WEIGHTS_FILE = "weights.json"
WINDOW_FILE = "window.tflite"


@dataclass(frozen=True, eq=False)
class EegNetWeights:
    """spatial, temporal, ELU, mean of each hop, depthwise, pointwise, ELU, mean, dense.

    The input is the front end's output. No convolution is padded.
    """

    spatial: np.ndarray  #: (maps, components)
    temporal: np.ndarray  #: (maps, taps)
    temporal_bias: np.ndarray
    depthwise: np.ndarray  #: (maps, hops)
    pointwise: np.ndarray  #: (maps out, maps in)
    pointwise_bias: np.ndarray
    dense: np.ndarray  #: (classes, maps)
    dense_bias: np.ndarray

    def to_bytes(self) -> bytes:
        return json.dumps({f.name: getattr(self, f.name).tolist() for f in fields(self)}).encode()

    @classmethod
    def from_bytes(cls, stored: bytes) -> "EegNetWeights":
        return cls(**{name: np.array(values) for name, values in json.loads(stored).items()})
