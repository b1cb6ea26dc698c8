"""Streaming decoders. Each takes one hop of the front end's output and keeps its own window."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import numpy as np

from mubridge.decoders.csp_lda import CspLdaDecoder
from mubridge.decoders.ensemble import EnsembleDecoder
from mubridge.decoders.imported import ImportedDecoder
from mubridge.decoders.network import NetworkDecoder
from mubridge.decoders.riemann import RiemannDecoder

if TYPE_CHECKING:
    from mubridge.bundle import Bundle


class Decoder(Protocol):
    def step(self, signal: np.ndarray) -> list[float] | None:
        """(rate / 25, components) in, class probabilities out, or None if they are not numbers.

        The result depends on the last `window_hops` steps alone, so a decoder needs no reset.
        One that also adapts does so in `adapt(probabilities)`, which is called for valid windows.
        """
        ...


DECODERS: dict[str, Callable[["Bundle"], Decoder]] = {
    "csp-lda": CspLdaDecoder,
    "riemann": RiemannDecoder,
    "eegnet": NetworkDecoder,
    "shallow": NetworkDecoder,
    "ensemble": EnsembleDecoder,
    "imported": ImportedDecoder,
}
