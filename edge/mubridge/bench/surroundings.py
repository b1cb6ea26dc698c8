"""The computer, its software, and how hot and fast it ran. It names no person or host."""

import platform
from contextlib import suppress
from datetime import date
from importlib import metadata

from mubridge import computer
from mubridge.bench.result import Setting

_PACKAGES = ("mubridge", "numpy", "ai-edge-litert", "onnxruntime", "onnxruntime-gpu", "brainflow")


class Surroundings:
    """Read between timings, so that reading disturbs none."""

    def __init__(self) -> None:
        self._temperatures: list[float] = []
        self._clocks: list[float] = []
        self.read()

    def read(self) -> None:
        self._computer = computer.describe()
        if self._computer.clock_mhz:
            self._clocks.append(round(self._computer.clock_mhz))
        if (celsius := computer.temperature_c()) is not None:
            self._temperatures.append(celsius)

    def setting(self, seconds: float, load: int) -> Setting:
        versions = {"Python": platform.python_version()}
        for package in _PACKAGES:
            with suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        return Setting(
            date=date.today().isoformat(),
            seconds=seconds,
            load=load,
            computer=self._computer,
            versions=versions,
            temperature_start_c=next(iter(self._temperatures), None),
            temperature_peak_c=max(self._temperatures, default=None),
            clock_range_mhz=(min(self._clocks), max(self._clocks)) if self._clocks else None,
            throttling=computer.throttling(),
        )
