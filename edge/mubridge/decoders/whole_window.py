"""Decoding a window afresh, where denoising has changed all of it since the last hop."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from mubridge.decoders.ensemble import VOTES_FILE, Vote
from mubridge.decoders.imported_runtimes import LiteNetwork
from mubridge.decoders.network import WINDOW_FILE
from mubridge.decoders.sliding import sliding_window
from mubridge.decoders.softmax import softmax
from mubridge.decoders.wavelet import Denoiser, Wavelet

if TYPE_CHECKING:
    from mubridge.bundle import Bundle

Scorer = Callable[[np.ndarray], list[float]]


def window_network(bundle: "Bundle", member: str = WINDOW_FILE) -> Scorer:
    """From (samples, components) to probabilities, through one of a network's LiteRT graphs."""
    shape = (1, 1, bundle.window_samples, bundle.components)
    into, run = LiteNetwork(bundle.files[member]).bind(shape)
    finish, width = softmax, len(bundle.classes)
    if VOTES_FILE in bundle.files:
        vote = Vote(bundle)
        finish, width = vote.count, vote.inputs

    def score(window: np.ndarray) -> list[float]:
        into[0, 0] = window
        rows = run()
        return finish([sum(rows[n::width]) for n in range(width)], width / len(rows))

    return score


def denoised_step(bundle: "Bundle", wavelet: Wavelet, decoder: Any) -> Scorer:
    score = getattr(decoder, "whole", None) or window_network(bundle)
    denoise, spatial = Denoiser(wavelet, bundle.window_samples), wavelet.spatial.real
    slide = sliding_window(bundle.window_samples, bundle.hop_samples, len(spatial))
    return lambda signal: score(denoise(slide(signal)) @ spatial)
