"""A simulated person who does as the screen asks, under an emulated Cyton."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from mubridge.bundle import REST
from mubridge.emulator.cyton import CytonEmulator
from mubridge.emulator.user import SimulatedUser
from mubridge_host.station.messages import Job
from mubridge_host.station.store.settings import Settings

_BURST_SECONDS, _CYCLE_SECONDS = 4, 10


class Simulation:
    def __init__(self, strength: float | None = None, speed: float = 1.0, seed: int = 0) -> None:
        self.user, self._speed = SimulatedUser(seed=seed), speed
        if strength is not None:
            self.user.strength = strength

    def settings(self, stored: Settings) -> Settings:
        return Settings(link="virtual", lsl_outlet=stored.lsl_outlet)

    @contextmanager
    def plugged_in(self, job: Job) -> Iterator[Job]:
        self.follow({})
        with CytonEmulator(self.user.read, speed=self._speed) as board:
            settings = replace(job.settings, port=board.port)
            yield replace(job, settings=settings, simulated=True, speed=self._speed)

    def follow(self, view: Mapping[str, Any]) -> None:
        prompt = view.get("prompt", {})
        tries = prompt.get("effort")
        if tries and not prompt["cued"]:
            tries = view["stamp"] * self._speed % _CYCLE_SECONDS < _BURST_SECONDS
        self.user.intent = prompt["side"] if tries else REST
        self.user.moved = view.get("moving")
