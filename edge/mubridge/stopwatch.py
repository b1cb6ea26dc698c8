"""Timing of one call a hop, for `mubridge bench` and the benchmarks beside peers."""

import time
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle
from typing import Any

import numpy as np

from mubridge import decoders
from mubridge.bundle import Bundle
from mubridge.front_end import FrontEnd
from mubridge.hand import Hand
from mubridge.link import command
from mubridge.pipeline import Decision, Pipeline
from mubridge.sources import Chunk, StreamInfo
from mubridge.timing import HOP_SECONDS, hop_sizes
from mubridge_firmware import protocol
from mubridge_firmware.channel import Channel
from mubridge_firmware.keys import KEY_SIZE

Step = Callable[[np.ndarray], Any]
Signer = Callable[[Decision], bytearray]


def split_hops(samples: np.ndarray, rate_hz: float) -> Iterator[np.ndarray]:
    start = 0
    for size in cycle(hop_sizes(rate_hz)):
        if start + size > len(samples):
            return
        yield samples[start : start + size]
        start += size


def behind_front_end(decode: Step, bundle: Bundle, spatial: np.ndarray, source_hz: float) -> Step:
    filter_hop = FrontEnd(bundle.biquads.real, spatial, bundle.rate_hz, source_hz).step
    return lambda raw: decode(filter_hop(raw))


def decoder_step(bundle: Bundle, source_hz: float) -> Step:
    """A hop of raw samples to probabilities."""
    _, decode = decoders.start(bundle)
    return behind_front_end(decode, bundle, bundle.spatial.real, source_hz)


def frame_signer(bundle: Bundle) -> Signer:
    hand, channel = Hand(bundle.classes), Channel(is_controller=False)
    blank = bytes(protocol.CONTENT_SIZE)
    channel.offer(bytes(KEY_SIZE), blank, blank)
    channel.begin(blank)

    def sign(decision: Decision) -> bytearray:
        action = hand.action(decision.command, (0, 0))
        return channel.encode(protocol.COMMAND, command(0, protocol.DEVICE_HAND, *action))

    return sign


def hop_through(pipeline: Pipeline, sign: Signer) -> Step:
    def hop(raw: np.ndarray) -> Decision:
        (decision,) = pipeline.push(Chunk(raw))
        sign(decision)
        return decision

    return hop


def whole_hop(bundle: Bundle, source_hz: float) -> Step:
    """A hop of raw samples, through the guard, the step and the policy, to a signed frame."""
    pipeline = Pipeline(bundle, StreamInfo(bundle.channels, source_hz))
    return hop_through(pipeline, frame_signer(bundle))


def time_calls(step: Step, hops: Iterable[np.ndarray], paced: bool) -> list[float]:
    """Each call's microseconds. Paced calls come one a hop, as in use, and find the caches cold."""
    durations = []
    for raw in hops:
        if paced:
            time.sleep(HOP_SECONDS)
        start = time.perf_counter_ns()
        step(raw)
        durations.append((time.perf_counter_ns() - start) / 1000)
    return durations
