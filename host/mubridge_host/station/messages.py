"""What the web process and an activity's process tell each other."""

import pickle
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from mubridge.link import is_virtual
from mubridge_host.station.prescription import PASSIVE
from mubridge_host.station.protocol import Protocol
from mubridge_host.station.store.person import Person
from mubridge_host.station.store.records import CHAIR_KINDS, DRIVE, NAVIGATION, THERAPY
from mubridge_host.station.store.settings import Settings

SIGNAL_CHECK = "signal"
PAUSE, RESUME, FINISH, OPEN_HAND, IMPEDANCE = "pause", "resume", "finish", "open", "impedance"
ANSWER = "answer"
SCREEN_LOST = "The screen lost touch with the kit, so everything stopped."
_LARGEST_BYTES = 2**17


@dataclass(frozen=True)
class Job:
    kind: str  #: SIGNAL_CHECK, or a session's kind
    choice: str  #: the mode, the protocol's name, the length or the scheme
    person: Person
    day: str
    settings: Settings
    protocol: Protocol | None = None
    simulated: bool = False
    speed: float = 1.0
    course: str = ""
    chair: dict | None = None  #: the virtual chair's configuration
    deployed: Path | None = None  #: a model to drive with, for those who have none

    @property
    def is_for_chair(self) -> bool:
        return self.kind in CHAIR_KINDS

    @property
    def link(self) -> str:
        link = self.settings.link
        return "virtual:chair" if self.is_for_chair and is_virtual(link) else link

    @property
    def needs_cap(self) -> bool:
        return (self.kind, self.choice) != (THERAPY, PASSIVE)

    @property
    def has_made_up_eeg(self) -> bool:
        return self.simulated or (self.needs_cap and self.settings.board == "synthetic")

    @property
    def trains(self) -> bool:
        return self.kind == NAVIGATION or bool(self.protocol and self.protocol.task != PASSIVE)

    @property
    def moves_hand(self) -> bool:
        return not (self.kind == SIGNAL_CHECK or self.trains or self.is_for_chair)

    @property
    def moves(self) -> bool:
        """Whether it needs the controller."""
        return self.moves_hand or self.kind == DRIVE

    def with_ports_found(self, board: bool) -> "Job":
        settings = self.settings.with_board_found() if board and self.needs_cap else self.settings
        return replace(self, settings=settings.with_controller_found() if self.moves else settings)


class Beat(NamedTuple):
    """The screen in control has drawn a view. Times are on the station's monotonic clock."""

    stamp: float  #: when that view was made
    prompt: int  #: the number of its prompt
    shown_at: float  #: when that prompt first appeared
    doubt_s: float


class Order(NamedTuple):
    name: str
    stamp: float = 0.0  #: of the view on which it was given
    reason: str = ""


class Outcome(NamedTuple):
    session: int | None = None
    error: str = ""


class Mailbox:
    """One end of a private line between two processes. Each message arrives whole."""

    def __init__(self, end: socket.socket) -> None:
        self.end = end
        self.closed = False
        self._buffer = bytearray(_LARGEST_BYTES)

    @classmethod
    def of_parent(cls) -> "Mailbox":
        return cls(socket.socket(fileno=int(sys.argv[1])))

    def post(self, message: Any, wait: bool = False) -> bool:
        """Returns whether it went. A slow or dead reader loses it."""
        try:
            self.end.send(pickle.dumps(message), 0 if wait else socket.MSG_DONTWAIT)
        except (BlockingIOError, ConnectionError):
            return False
        return True

    def hang_up(self) -> None:
        """The other end finds the line closed, and may still answer."""
        with suppress(OSError):
            self.end.shutdown(socket.SHUT_WR)

    def take(self, wait: bool = False) -> Any:
        """None if there is no message, or the other process has gone."""
        try:
            size = self.end.recv_into(self._buffer, 0, 0 if wait else socket.MSG_DONTWAIT)
        except BlockingIOError:
            return None
        except ConnectionResetError:  # it left some of ours unread, and its own still wait here
            return self.take(wait)
        self.closed = not size
        return pickle.loads(self._buffer[:size]) if size else None


def spawn(module: str, shared: Sequence[int] = ()) -> tuple["subprocess.Popen[bytes]", Mailbox]:
    """A process that runs that module, and the line to it. `shared` are descriptors."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        command = [sys.executable, "-m", module, str(theirs.fileno())]
        # From the root, since -m would import from the working folder.
        process = subprocess.Popen(command, cwd="/", pass_fds=[theirs.fileno(), *shared])
    return process, Mailbox(ours)
