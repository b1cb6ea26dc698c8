"""Writes recordings as OpenBCI's programs and LabRecorder do."""

import struct
from datetime import datetime, timezone

import numpy as np

from mubridge_host.recording import Recording
from real_eeg import microvolts_of

UNIX = 1_700_006_395.0  # five seconds before midnight
BOUNDARY = bytes.fromhex("43A546DCCBF5410FB30ED5467383CBE4")


def noise(samples, channels, seed=0):
    values = np.random.default_rng(seed).normal(0, 20, (samples, channels))
    return (values + 1500 * np.arange(channels)).round(2)


def read(path, **reading):
    recording = Recording(path, **reading)
    return recording, microvolts_of(recording)


def timed(recording):
    return [(round(event.onset_s, 3), event.label) for event in recording.events]


def arrivals(count, rate_hz, burst_s=0.1):
    """A serial port hands samples over in bursts."""
    return UNIX + np.ceil(np.arange(count) / rate_hz / burst_s) * burst_s


def gui_lines(version, samples, rate_hz, counters, stamps, markers):
    """The header, and a line for each sample."""
    count = samples.shape[1]
    header = ["%OpenBCI Raw EEG Data", f"%Number of channels = {count}" if version > 3 else "%"]
    header += [f"%Sample Rate = {rate_hz}{'.0' * (version < 5)} Hz"]
    if version >= 5:
        header += [f"%Board = OpenBCI_GUI$Board{'GanglionBLE' if count == 4 else 'CytonSerial'}"]
        names = ["Sample Index", *(f"EXG Channel {n}" for n in range(count)), *["Other"] * 3]
        names += ["Timestamp", "Marker Channel" if version > 5 else "Other"]
        header += [", ".join([*names, "Timestamp (Formatted)"])]
    lines = []
    for counter, row, stamp, marker in zip(counters, samples, stamps, markers, strict=True):
        date = datetime.fromtimestamp(stamp, timezone.utc).isoformat(" ", "milliseconds")[:23]
        ends = {2: [], 3: [date[11:]], 4: [date[11:], f"{stamp * 1000:.0f}"]}
        end = ends.get(version, [f"{stamp:.15E}".replace("E+0", "E"), f"{marker:.1f}", date])
        lines.append(", ".join([str(counter), *(f"{v:.2f}" for v in row), *["0.000"] * 3, *end]))
    return header, lines


def sd_lines(counts):
    return [
        ",".join([f"{n % 256:02X}", *(f"{value & 0xFFFFFF:06X}" for value in row)])
        + ",FFB0,0E60,03B0" * (n % 10 == 0)
        for n, row in enumerate(counts.tolist())
    ]


def xdf_chunk(tag, content, number=None):
    content = struct.pack("<H", tag) + (struct.pack("<I", number) if number else b"") + content
    return b"\4" + struct.pack("<I", len(content)) + content


def xdf_stream(number, name, kind, rate_hz, stamps, values, channels=(), offset_s=0.0):
    """Its chunks. `channels` are (label, type, unit); its clock is `offset_s` behind."""
    is_text = isinstance(values[0], str)
    described = "".join(
        f"<channel><label>{label}</label><type>{own}</type><unit>{unit}</unit></channel>"
        for label, own, unit in channels
    )
    header = (
        f"<info><name>{name}</name><type>{kind}</type><nominal_srate>{rate_hz}</nominal_srate>"
        f"<channel_count>{1 if is_text else len(values[0])}</channel_count>"
        f"<channel_format>{'string' if is_text else 'float32'}</channel_format>"
        f"<desc><channels>{described}</channels></desc></info>"
    )
    chunks = [xdf_chunk(2, header.encode(), number)]
    for first in range(0, len(stamps), 500):
        samples = [
            struct.pack("<Bd", 8, stamp - offset_s)
            + (bytes([1, len(row)]) + row.encode() if is_text else np.array(row, "<f4").tobytes())
            for stamp, row in zip(stamps[first:][:500], values[first:][:500], strict=True)
        ]
        chunks += [xdf_chunk(3, struct.pack("<BI", 4, len(samples)) + b"".join(samples), number)]
        chunks += [xdf_chunk(5, BOUNDARY)]
    for stamp in np.linspace(stamps[0], stamps[-1], 5):
        chunks += [xdf_chunk(4, struct.pack("<dd", stamp - offset_s, offset_s), number)]
    return chunks


def write_xdf(path, *streams):
    start = b"XDF:" + xdf_chunk(1, b"<info><version>1.0</version></info>")
    path.write_bytes(start + b"".join(chunk for stream in streams for chunk in stream))
    return path


def write(path, lines, end="\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(line + end for line in lines).encode())
    return path
