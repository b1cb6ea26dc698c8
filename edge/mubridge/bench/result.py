"""What `bench` finds for one bundle. docs/benchmarking.md specifies its JSON form.

A field has a default if results from before the format had a version lack it.
"""

from dataclasses import dataclass

from mubridge.computer import Computer, Throttling

FORMAT = "mubridge-bench"
FORMAT_VERSION = 1
SIMULATED, EMULATED, REAL = "simulated", "emulated", "real"

#: 95%. An end is None if there were too few hops to bound it.
Interval = tuple[float | None, float | None]


@dataclass(frozen=True)
class Timing:
    p50: float
    p99: float
    worst: float
    count: int
    p50_interval: Interval = (None, None)
    p99_interval: Interval = (None, None)


@dataclass(frozen=True)
class Stages:
    guard: Timing
    front_end: Timing
    decoder: Timing
    policy: Timing
    frame: Timing
    between: Timing  #: the rest of a whole hop: the calls between stages, and the timers


@dataclass(frozen=True)
class Plain:
    """The step, with the same model computed afresh over its whole window."""

    runtime: str
    step_us: Timing
    step_paced_us: Timing
    largest_difference: float  #: from our probabilities


@dataclass(frozen=True)
class Live:
    """`mubridge run`, between an emulated board and the firmware on CPython."""

    hop_to_firmware_ms: Timing
    start_up_s: float
    peak_memory_mb: float
    cpu_percent: float
    hop_to_acknowledgement_ms: Timing | None = None
    missed_deadlines: int | None = None
    hops: int | None = None
    hops_without_window: int | None = None
    driver: str | None = None


@dataclass(frozen=True)
class Delivery:
    jitter_ms: Timing
    samples: int
    lost_samples: int | None  #: None without a packet counter
    rate_hz: float


@dataclass(frozen=True)
class Devices:
    """The board and the link that the user gave. A stand-in takes the place of one not given."""

    board: str
    board_origin: str
    driver: str | None
    link: str
    link_origin: str
    delivery: Delivery | None
    arrival_to_frame_ms: Timing
    frame_to_acknowledgement_ms: Timing | None
    arrival_to_acknowledgement_ms: Timing | None
    unanswered: int
    missed_deadlines: int
    hops_without_window: int


@dataclass(frozen=True)
class Delays:
    """What the method itself adds, on any computer."""

    filter_ms: float
    filter_range_ms: tuple[float, float]
    hop_ms: float
    window_ms: float
    evidence_ms: float
    total_ms: float


@dataclass(frozen=True)
class Setting:
    date: str
    seconds: float
    load: int
    computer: Computer
    versions: dict[str, str]
    temperature_start_c: float | None
    temperature_peak_c: float | None
    clock_range_mhz: tuple[float, float] | None
    throttling: Throttling  #: at the end


@dataclass(frozen=True)
class Result:
    model: str
    channels: int
    source_rate_hz: int
    machine: str
    signal: str
    step_us: Timing
    step_paced_us: Timing
    whole_hop_us: Timing
    whole_hop_paced_us: Timing
    live: Live | None
    bundle: str | None = None
    bundle_sha256: str | None = None
    stages_us: Stages | None = None
    hops_without_window: int | None = None
    plain: tuple[Plain, ...] = ()
    plain_notes: tuple[str, ...] = ()
    live_error: str | None = None
    devices: Devices | None = None
    delays: Delays | None = None
    setting: Setting | None = None


def printable(text: str) -> str:
    """A name as a terminal can show it, and UTF-8 can hold it."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)
