"""Streaming decoders. Each takes one hop of the front end's output and keeps its own window."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import numpy as np

from mubridge.decoders.csp_lda import CspLdaDecoder
from mubridge.decoders.eegnet import EegNetDecoder

if TYPE_CHECKING:
    from mubridge.bundle import Bundle


class Decoder(Protocol):
    def step(self, signal: np.ndarray) -> list[float]:
        """(rate / 25, components) in, class probabilities out.

        The result depends on the last `window_hops` steps alone, so a decoder needs no reset.
        """
        ...


DECODERS: dict[str, Callable[["Bundle"], Decoder]] = {
    "csp-lda": CspLdaDecoder,
    "eegnet": EegNetDecoder,
}
