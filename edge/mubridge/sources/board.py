"""A live board, read through BrainFlow."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from importlib import resources

import numpy as np
from brainflow import board_shim
from brainflow.board_shim import BoardShim
from brainflow.exit_codes import BrainFlowError, BrainFlowExitCodes

from mubridge import electrodes
from mubridge.errors import MubridgeError
from mubridge.sources import Chunk, StreamInfo
from mubridge.sources.catalogue import find_board
from mubridge.sources.port import input_parameters, lock
from mubridge.timing import HOP_SECONDS, hop_sizes

# BrainFlow passes this function a module where Python before 3.12 wants a package, and then
# falls back on pkg_resources, which is slow to import and gone from current setuptools.
board_shim.files = lambda _: resources.files("brainflow")  # pyright: ignore[reportPrivateImportUsage]

STALE_SECONDS = 0.18
GIVE_UP_SECONDS = 10
BUFFER_SECONDS = 30
_CLOCK_TOLERANCE = 0.03
# BrainFlow has no blocking read. Sleep through most of the hop, then poll quickly.
_EARLY_SECONDS = 0.0015
_POLL_SECONDS = 0.0004


class _Shim(BoardShim):
    def __del__(self) -> None:
        """BrainFlow's would release any session on the same port, even another shim's."""


class Board:
    """A context manager. `montage` names the electrode on each input, in order.

    `port` is a serial port; for other boards it is `mac:ADDRESS` or `ip:ADDRESS:PORT`.
    """

    def __init__(self, name: str, port: str | None, montage: Sequence[str]) -> None:
        name, self._id, self._traits = find_board(name)
        self._name = name
        self._parameters = input_parameters(port)
        if self._traits.needs_serial_port and not self._parameters.serial_port:
            raise MubridgeError(f"The {name} board needs --port, such as --port /dev/ttyUSB0.")
        try:
            BoardShim.disable_board_logger()
        except OSError as error:
            raise MubridgeError(
                f"BrainFlow's library does not load on this machine: {error}. On ARM, build "
                "BrainFlow from source: https://brainflow.readthedocs.io/en/stable/BuildBrainFlow.html"
            ) from error
        layout = BoardShim.get_board_descr(self._id)
        if "eeg_channels" not in layout:
            raise MubridgeError(f"The {name} board has no EEG channels. Choose another --board.")
        self._eeg_rows = np.array(layout["eeg_channels"])
        self._counter_row = layout.get("package_num_channel", 0)
        self.info = StreamInfo(
            electrodes.apply_montage(montage, len(self._eeg_rows), f"the {name} board"),
            float(layout["sampling_rate"]),
            f"The {name} board's montage",
            self._traits.rail_uv,
            self._traits.counter,
        )

    def __enter__(self) -> "Board":
        with ExitStack() as stack:
            if port := self._parameters.serial_port:
                lock(port, stack)
            self._shim = _Shim(self._id, self._parameters)
            try:
                self._shim.prepare_session()
            except BrainFlowError as error:
                raise self._failure(error) from error
            stack.callback(self._release)
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def _release(self) -> None:
        with suppress(BrainFlowError):  # the port may be gone
            self._shim.release_session()

    def _failure(self, error: BrainFlowError) -> MubridgeError:
        return MubridgeError(
            f"The {self._name} board does not answer ({BrainFlowExitCodes(error.exit_code).name}). "
            "Check that it is switched on, and check --board and --port."
        )

    def send(self, text: str) -> None:
        """Pass a command to the board. Before `chunks` has begun, this waits 1 s for a reply."""
        try:
            self._shim.config_board(text)
        except BrainFlowError as error:
            raise self._failure(error) from error

    def chunks(self) -> Iterator[Chunk]:
        """Samples as each hop completes. In a silence, an empty stale chunk now and then."""
        second: list[np.ndarray] = []
        try:
            self._shim.start_stream(round(BUFFER_SECONDS * self.info.rate_hz))
            for rows, stale in self._rows():
                samples = rows.take(self._eeg_rows, 0).T
                yield Chunk(samples, rows[self._counter_row], stale)
                # After the yield, so that the hop's command is already on its way.
                if self._traits.check_wiring and len(samples):
                    second.append(samples)
                    if sum(map(len, second)) >= self.info.rate_hz:
                        self._traits.check_wiring(np.concatenate(second))
                        second.clear()
        except BrainFlowError as error:
            raise self._failure(error) from error

    def _rows(self) -> Iterator[tuple[np.ndarray, bool]]:
        sizes, hop = hop_sizes(self.info.rate_hz), 0
        missing = sizes[0]
        nothing = np.empty((BoardShim.get_num_rows(self._id), 0))
        # BrainFlow's timestamps follow the wall clock, which can jump; these do not.
        read_at = told_at = time.monotonic()
        suspect_until = behind = 0.0
        while True:
            ready = self._shim.get_board_data_count() >= missing
            rows = self._shim.get_board_data() if ready else nothing
            now = time.monotonic()
            waited = now - read_at
            if behind + waited > STALE_SECONDS:
                # Whatever was held up, here or on the way, arrives in a rush and is old too.
                suspect_until = now + STALE_SECONDS
            if ready:
                missing -= rows.shape[1]
                while missing <= 0:
                    hop += 1
                    missing += sizes[hop % len(sizes)]
                read_at = told_at = now
                stale = now < suspect_until
                # A stream that arrives slower than it is sampled grows old without any silence.
                arrived = rows.shape[1] / self.info.rate_hz * (1 + _CLOCK_TOLERANCE)
                behind = 0.0 if stale else max(0.0, behind + waited - arrived)
                yield rows, stale
                due = read_at + HOP_SECONDS * missing / sizes[hop % len(sizes)]
                time.sleep(max(0.0, due - _EARLY_SECONDS - time.monotonic()))
                continue
            if now - told_at > STALE_SECONDS:
                told_at = now
                yield nothing, True
                self._check_alive(waited)
            time.sleep(_POLL_SECONDS if waited < 2 * HOP_SECONDS else 10 * _POLL_SECONDS)

    def _check_alive(self, silent_seconds: float) -> None:
        port = self._parameters.serial_port
        if port and not os.path.exists(port):
            raise MubridgeError(
                f"The board's port {port} has disappeared. Plug the dongle in, then run again."
            )
        if silent_seconds > GIVE_UP_SECONDS:
            raise MubridgeError(
                f"The {self._name} board has sent no samples for {GIVE_UP_SECONDS} s. "
                "Check its battery, its electrodes and its distance, then run again."
            )
