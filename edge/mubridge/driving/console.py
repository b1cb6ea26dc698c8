"""A ride in a terminal, and aloud through eSpeak NG."""

import shutil
import subprocess
import sys
import time
from contextlib import suppress

from mubridge.driving.announcements import Announcement
from mubridge.errors import MubridgeError

SPEAKER = "espeak-ng"
_CALL_EVERY_SECONDS = 6
_LAST_WORDS_SECONDS = 4

#: A hop's time, what the rider is to know, and whether they are calling the attendant.
Report = tuple[float, Announcement, bool]


class Console:
    """A context manager. A real chair is refused where nobody could learn why it stopped."""

    def __init__(self, virtual: bool) -> None:
        self._speaker = shutil.which(SPEAKER)
        if not (virtual or self._speaker or sys.stdout.isatty()):
            raise MubridgeError(
                "A chair's menus and stops must be shown or spoken, and there is no terminal and "
                f"no {SPEAKER}. Install that, or drive from `mubridge station`."
            )
        self._shown: Announcement | None = None
        self._speaking: subprocess.Popen[bytes] | None = None
        self._call_at = 0.0

    def __enter__(self) -> "Console":
        return self

    def __exit__(self, _kind: object, error: object, *_: object) -> None:
        """The chair has stopped by now. If that was no choice of anybody's, say so."""
        if isinstance(error, Exception):
            self._speak(f"Stopped. {str(error).partition('. ')[0]}")
            with suppress(subprocess.TimeoutExpired):
                if self._speaking:
                    self._speaking.wait(_LAST_WORDS_SECONDS)
        self._speak("")

    def show(self, reports: list[Report]) -> None:
        speech = ""
        for time_s, shown, _ in reports:
            if shown != self._shown:
                self._shown, speech = shown, shown.speech or speech
                print(f"{time_s:7.2f} s  {shown.words}. {shown.detail}".rstrip(), flush=True)
        if speech:
            self._call_at = time.monotonic() + _CALL_EVERY_SECONDS
            self._speak(speech)
        elif reports[-1][2] and time.monotonic() >= self._call_at:
            self._call_at = time.monotonic() + _CALL_EVERY_SECONDS
            print("\aThe rider is calling the attendant.", flush=True)
            self._speak("Calling the attendant")

    def _speak(self, words: str) -> None:
        if self._speaking:
            self._speaking.kill()
            self._speaking.wait()
        if self._speaker and words:
            self._speaking = subprocess.Popen(
                [self._speaker, "--", words], stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
