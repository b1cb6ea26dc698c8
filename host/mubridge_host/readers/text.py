"""Recordings in text, which are told apart by what they hold."""

import os
import re
from pathlib import Path

from mubridge.errors import MubridgeError
from mubridge_host.readers import brainflow, openbci, plain_csv, sd_card
from mubridge_host.readers.contents import Contents
from mubridge_host.readers.hints import Hints
from mubridge_host.readers.layout import read_layout

KINDS = (sd_card, openbci, brainflow)
_SIDECAR = re.compile(
    r"(.*[-_.])?(events|channels|electrodes|scans|sessions|participants)\.tsv", re.I
)


def read(path: Path, hints: Hints) -> Contents:
    layout = read_layout(path)
    for kind in KINDS:
        if kind.recognises(layout):
            return kind.read(layout, hints)
    if not layout.rows:
        cause = "it has no rows of numbers" if any(layout.lines) else "it is empty"
        raise MubridgeError(
            f"Cannot read {path.name}: {cause}. Give UTF-8 text with a row for each sample and a "
            "column for each channel."
        )
    return (brainflow if hints.recorded_with and not layout.header else plain_csv).read(
        layout, hints
    )


def is_recording(path: Path) -> bool:
    if _SIDECAR.fullmatch(path.name) or not (path.is_file() and os.access(path, os.R_OK)):
        return False
    layout = read_layout(path)
    if sd_card.recognises(layout):
        return True
    is_known = any(kind.recognises(layout) for kind in KINDS)
    return bool(layout.rows) and (is_known or plain_csv.is_eeg(layout))
