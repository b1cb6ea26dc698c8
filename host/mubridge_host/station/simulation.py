"""A simulated person who does as the screen asks, under an emulated Cyton."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from mubridge.bundle import REST
from mubridge.driving.check import TALK
from mubridge.emulator.cyton import CytonEmulator
from mubridge.emulator.user import SimulatedUser
from mubridge_host.station.messages import Job
from mubridge_host.station.simulated_rider import imagery, wanted_class
from mubridge_host.station.store.settings import Settings

_BURST_SECONDS, _CYCLE_SECONDS, _THINKING_SECONDS = 4, 10, 0.8


class Simulation:
    def __init__(self, strength: float | None = None, speed: float = 1.0, seed: int = 0) -> None:
        self.user, self._speed = SimulatedUser(seed=seed), speed
        self._shown = None, 0.0  # a prompt's number, and when it came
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
        self.user.talking = prompt.get("symbol") == TALK and self._since_s(view) % 7 < 5
        if prompt.get("choices") or prompt.get("symbol"):
            self._ride(view)
            return
        tries = prompt.get("effort")
        if tries and not prompt["cued"]:
            tries = view["stamp"] * self._speed % _CYCLE_SECONDS < _BURST_SECONDS
        self.user.intent = prompt["side"] if tries else REST
        self.user.moved = view.get("moving")

    def _since_s(self, view: Mapping[str, Any]) -> float:
        if (number := view["prompt"]["number"]) != self._shown[0]:
            self._shown = number, view["stamp"]
        return (view["stamp"] - self._shown[1]) * self._speed

    def _ride(self, view: Mapping[str, Any]) -> None:
        """Their brain answers to the view's motion, whether or not they can imagine anything."""
        prompt, motion = view["prompt"], view.get("motion")
        name = prompt["symbol"] if prompt["effort"] else wanted_class(view)
        phase_s = self._since_s(view) % _CYCLE_SECONDS
        tries = name and (prompt["cued"] or _THINKING_SECONDS <= phase_s < _BURST_SECONDS + 1)
        self.user.intent = imagery(name) if name and tries else REST
        self.user.moved = motion and imagery(motion)
