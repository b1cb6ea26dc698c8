"""Any board, read through BrainFlow's native library."""

import ctypes
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import resources

import numpy as np
from brainflow import board_shim
from brainflow.board_shim import BoardShim, BrainFlowInputParams
from brainflow.exit_codes import BrainFlowError, BrainFlowExitCodes

from mubridge.errors import MubridgeError
from mubridge.sources.catalogue import GANGLIONS, brainflow_ids
from mubridge.sources.port import Address
from mubridge.timing import HOP_SECONDS

# BrainFlow passes this function a module where Python before 3.12 wants a package, and then
# falls back on pkg_resources, which is slow to import and gone from current setuptools.
board_shim.files = lambda _: resources.files("brainflow")  # pyright: ignore[reportPrivateImportUsage]

BUFFER_SECONDS = 30
_POLL_SECONDS = 0.0004


class _Shim(BoardShim):
    def __del__(self) -> None:
        """BrainFlow's would release any session on the same port, even another shim's."""


class BrainFlowDriver:
    name = "brainflow"
    early_seconds = 0.0015  # it has no blocking read, so what is left of a hop is spent polling

    def __init__(self, board: str, address: Address) -> None:
        self._board, self._id = board, brainflow_ids()[board]
        self._parameters = BrainFlowInputParams()
        vars(self._parameters).update(address._asdict())
        BoardShim.disable_board_logger()
        layout = BoardShim.get_board_descr(self._id)
        if "eeg_channels" not in layout:
            raise MubridgeError(f"The {board} board has no EEG channels. Choose another --board.")
        self._eeg_rows = np.array(layout["eeg_channels"])
        self._counter_row = layout.get("package_num_channel", 0)
        self.inputs, self.rate_hz = len(self._eeg_rows), float(layout["sampling_rate"])

    def open(self) -> None:
        self._shim = _Shim(self._id, self._parameters)
        with self._explained():
            self._shim.prepare_session()

    def close(self) -> None:
        with suppress(BrainFlowError):  # the port may be gone
            self._shim.release_session()

    def send(self, text: str) -> None:
        with self._explained():
            self._shim.config_board(text)

    def start(self) -> None:
        self._count: Callable[[np.ndarray], np.ndarray] = np.asarray
        if self._board in GANGLIONS:
            from mubridge.sources.ganglion import SampleCounter

            self._count = SampleCounter()
        with self._explained():
            self._shim.start_stream(round(BUFFER_SECONDS * self.rate_hz))

    def read(self, wanted: int, deadline: float) -> tuple[np.ndarray, np.ndarray] | None:
        overdue_at = time.monotonic() + HOP_SECONDS
        with self._explained():
            while self._shim.get_board_data_count() < wanted:
                if (now := time.monotonic()) > deadline:
                    return None
                time.sleep(_POLL_SECONDS if now < overdue_at else 10 * _POLL_SECONDS)
            rows = self._shim.get_board_data()
        return rows.take(self._eeg_rows, 0).T, self._count(rows[self._counter_row])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ctypes.ArgumentError as error:
            if "KeyboardInterrupt" in str(error):  # it came while ctypes converted an array
                raise KeyboardInterrupt from error
            raise
        except BrainFlowError as error:
            code = BrainFlowExitCodes(error.exit_code).name
            raise MubridgeError(
                f"The {self._board} board does not answer ({code}). "
                "Check that it is switched on, and check --board and --port."
            ) from error
