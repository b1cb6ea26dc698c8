"""Decodes whenever the devices are there, and waits when they are not."""

import os
import time
from contextlib import redirect_stderr

from mubridge.advice import advise
from mubridge.errors import MubridgeError
from mubridge.link import parse_link
from mubridge.pipeline import Decision
from mubridge.recorder.allowance import Allowance
from mubridge.recorder.bids import Place
from mubridge.relay import Relay
from mubridge.service.deployment import Deployment, source
from mubridge.service.log import Log
from mubridge.service.notifier import Notifier
from mubridge.session import run_live
from mubridge.status import Status

PULSE_SECONDS = 1.0
LONGEST_PAUSE_PULSES = 8
STEADY_SECONDS = 60
SHORT_RUNS = 5
_HEALTHY = ""
FLAPPING = (
    f"{SHORT_RUNS} runs in a row ended within {STEADY_SECONDS} s. Check the cables and batteries. "
    "Until a run lasts that long, it is not recorded, and only its commands are logged."
)


class Decoding:
    """Every run is a new session with the controller, which must then be armed again."""

    def __init__(self, deployment: Deployment, notifier: Notifier) -> None:
        self._deployment, self._notifier = deployment, notifier
        self._settings = settings = deployment.settings
        self._root = deployment.folder / "recordings"
        self._allowance = Allowance(self._root, settings.recordings_limit_mb, settings.keep_free_mb)
        self._log = Log()
        self._news: Relay[str] = Relay(self._tell)
        self._short_runs = 0
        self._claim_failed = self._began = self._steady = False
        self._pulsed_at = 0.0

    def run(self) -> None:
        """Until it is interrupted. An error that is not a device's is left to systemd's restart."""
        pause = 1
        with self._news, redirect_stderr(self._log):  # pyright: ignore[reportArgumentType]
            while True:
                if missing := self._missing_ports():
                    pause, problem = 1, f"Waiting for {' and '.join(missing)} to be plugged in."
                else:
                    problem = self._attempt()
                    pause = 1 if self._steady else min(2 * pause, LONGEST_PAUSE_PULSES)
                self._news.put(problem)
                for _ in range(pause):
                    self._notifier.alive(problem)
                    time.sleep(PULSE_SECONDS)

    def _tell(self, news: list[str]) -> None:
        for text in news:
            if text == _HEALTHY:
                self._log.forget()
            else:
                self._log.say(text)

    def _missing_ports(self) -> list[str]:
        kind, name = parse_link(self._settings.link_address or "virtual")
        ports = [self._settings.port, *([name] if kind == "serial" else [])]
        return [port for port in ports if port.startswith("/") and not os.path.exists(port)]

    def _attempt(self) -> str:
        """One run. Returns what ended it."""
        settings, bundle = self._settings, self._deployment.bundle
        assert bundle
        self._notifier.alive("Connecting.")
        self._began = self._steady = False
        self._pulsed_at = 0.0
        self._log.muted = flapping = self._short_runs >= SHORT_RUNS
        self._allowance.probation_seconds = STEADY_SECONDS if flapping else 0
        if flapping:
            self._news.put(FLAPPING)
        if settings.record and not self._claim_failed:
            self._allowance.measure()
        self._claim_failed = False
        try:
            run_live(
                bundle,
                source(settings),
                settings.link_address,
                actions=settings.meanings,
                scheme=settings.scheme.lower() or None,
                record=self._claim if settings.record and not self._allowance.refusal else None,
                observer=self._observe,
            )
            return "The board's stream has ended."
        except (MubridgeError, OSError) as error:
            return f"{error} The service will try again."
        finally:
            self._short_runs = 0 if self._steady else self._short_runs + self._began

    def _claim(self) -> Place:
        try:
            return Place.claim_next(self._root, self._settings.subject, "run", self._allowance)
        except MubridgeError as error:
            assert isinstance(error.__cause__, OSError)
            self._allowance.fail(error.__cause__)
            self._claim_failed = True  # so the next run does without
            raise MubridgeError(self._allowance.refusal) from error

    def _observe(self, decision: Decision | None, status: Status | None) -> None:
        """The watchdog is fed from the loop itself, so a loop that hangs starves it."""
        self._began = True
        if decision and decision.time_s >= STEADY_SECONDS and not self._steady:
            self._steady, self._log.muted = True, False
            self._news.put(_HEALTHY)
        if (now := time.monotonic()) - self._pulsed_at >= PULSE_SECONDS:
            self._pulsed_at = now
            if refusal := self._allowance.refusal:
                self._news.put(refusal)
            signal = "Decoding." if decision else "The board is silent."
            self._notifier.alive(f"{signal} {advise(status) if status else ''} {refusal}")
