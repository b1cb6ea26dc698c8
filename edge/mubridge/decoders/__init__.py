"""Streaming decoders. Each takes one hop of the front end's output and keeps its own window."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import numpy as np

from mubridge.decoders.csp_lda import CspLdaDecoder
from mubridge.decoders.ensemble import EnsembleDecoder
from mubridge.decoders.imported import ImportedDecoder
from mubridge.decoders.network import NetworkDecoder
from mubridge.decoders.riemann import RiemannDecoder
from mubridge.decoders.whole_window import denoised_step

if TYPE_CHECKING:
    from mubridge.bundle import Bundle


class Decoder(Protocol):
    def step(self, signal: np.ndarray) -> list[float] | None:
        """(rate / 25, components) in, class probabilities out, or None if they are not numbers.

        The result depends on the last `window_hops` steps alone, so a decoder needs no reset.
        One that also adapts does so in `adapt(probabilities)`, which is called for valid windows.
        One that is no network takes a denoised window in `whole(window)`.
        """
        ...


DECODERS: dict[str, Callable[["Bundle"], Decoder]] = {
    "csp-lda": CspLdaDecoder,
    "csp-svm": CspLdaDecoder,
    "riemann": RiemannDecoder,
    "eegnet": NetworkDecoder,
    "shallow": NetworkDecoder,
    "ensemble": EnsembleDecoder,
    "imported": ImportedDecoder,
}


def start(bundle: "Bundle") -> tuple[Decoder, Callable[[np.ndarray], list[float] | None]]:
    """The bundle's decoder, and the step to call: its own, or that behind the wavelet."""
    decoder = DECODERS[bundle.model](bundle)
    if bundle.wavelet:
        return decoder, denoised_step(bundle, bundle.wavelet, decoder)
    return decoder, decoder.step
