"""One job from start to end, with its devices."""

import gc
import time
from collections.abc import Iterator
from contextlib import ExitStack

import numpy as np

from mubridge.link import open_link
from mubridge.sources import Chunk, Source, StreamInfo
from mubridge.sources.choice import choose_source
from mubridge.status import SIDES
from mubridge.timing import HOP_SECONDS
from mubridge_host.station.live.chair.plan import ChairPlan
from mubridge_host.station.live.hand_plan import HandPlan
from mubridge_host.station.live.screen import Screen
from mubridge_host.station.live.signal_check import check_signal
from mubridge_host.station.live.sitting import Sitting
from mubridge_host.station.live.trainer import Trainer
from mubridge_host.station.messages import SIGNAL_CHECK, Job, Outcome
from mubridge_host.station.store.reserve import Reserve


class Metronome:
    """Hops with no EEG in them, for passive therapy."""

    info = StreamInfo((), 250.0)

    def __init__(self, speed: float) -> None:
        self._period_s = HOP_SECONDS / speed

    def chunks(self) -> Iterator[Chunk]:
        chunk, due = Chunk(np.empty((round(HOP_SECONDS * self.info.rate_hz), 0))), time.monotonic()
        while True:
            yield chunk
            due = max(due + self._period_s, time.monotonic())
            time.sleep(max(0.0, due - time.monotonic()))


def plan_for(job: Job) -> type[ChairPlan | HandPlan]:
    return ChairPlan if job.is_for_chair else HandPlan


def do(job: Job, reserve: Reserve, screen: Screen) -> Outcome:
    settings = job.settings
    with ExitStack() as stack:
        trainer = stack.enter_context(Trainer()) if job.trains else None
        # The link closes first, so that the motors have stopped before anything slow.
        devices, motion = stack.enter_context(ExitStack()), stack.enter_context(ExitStack())
        link = motion.enter_context(open_link(job.link, SIDES)) if job.moves else None
        source: Source = Metronome(job.speed)
        if job.needs_cap:
            board = choose_source(
                settings.board, settings.port or None, settings.wiring, settings.unit or None
            )
            devices.enter_context(board)
            if job.kind == SIGNAL_CHECK:
                check_signal(board, settings.board, screen)
                return Outcome()
            source = board
        sitting = Sitting(plan_for(job)(job, source, link, trainer, reserve, screen), source)
        gc.freeze()  # a full collection of start-up objects would delay a hop by milliseconds
        sitting.play()
        motion.close()
        devices.close()
        return sitting.conclude()
