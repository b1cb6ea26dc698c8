"""A result's numbers, conditions and caveats, in words."""

import math
from collections.abc import Iterator, Sequence

from mubridge.bench.figures import Figure, figures
from mubridge.bench.result import Interval, Result, Setting, Timing

TOO_FEW = "*"
_FEWEST_FOR_P99 = 368  # 0.99 ** 368 is under 2.5%
ABOUT_INTERVALS = (
    "Ranges are 95% intervals, and allow for slow spells within a run. They do not cover the "
    "difference between one run and the next."
)
ABOUT_TOO_FEW = (
    f"{TOO_FEW} Too few hops to bound this p99, which takes at least {_FEWEST_FOR_P99} independent "
    "ones. A longer run has more."
)
_AGREEMENT = 0.1  # int8 and float differ by less than this in a probability


def number(value: float) -> str:
    """Three figures, or a whole number."""
    if isinstance(value, int) or not value:
        return f"{value:,.0f}"
    return f"{value:,.{min(3, max(0, 2 - math.floor(math.log10(abs(value)))))}f}"


def span(interval: Interval) -> str:
    low, high = interval
    if low is None:
        return ""
    return f"from {number(low)}" if high is None else f"{number(low)} to {number(high)}"


def p99(timing: Timing) -> str:
    return number(timing.p99) + TOO_FEW * is_unbounded(timing)


def is_unbounded(timing: Timing) -> bool:
    low, high = timing.p99_interval
    if low is None:  # perhaps only because the result is from before there were intervals
        return timing.count < _FEWEST_FOR_P99
    return high is None


def any_unbounded(results: Sequence[Result]) -> bool:
    values = (figure.value for result in results for figure in figures(result))
    return any(isinstance(value, Timing) and is_unbounded(value) for value in values)


def ratio(figure: Figure) -> str:
    """Of the medians. Its range takes the far ends of both intervals, and so errs wide."""
    timing, other = figure.value, figure.against
    if not (isinstance(timing, Timing) and other and other.p50):
        return ""
    text = f"{number(timing.p50 / other.p50)} x {figure.against_name}"
    (low, high), (other_low, other_high) = timing.p50_interval, other.p50_interval
    if not (low and high and other_low and other_high):
        return text
    return f"{text} ({span((low / other_high, high / other_low))})"


def title(result: Result) -> str:
    return f"{result.model}, {result.channels} channels at {result.source_rate_hz} Hz"


def computer_name(result: Result) -> str:
    if not result.setting:
        return result.machine
    return result.setting.computer.model or result.setting.computer.cpu


def conditions(result: Result) -> dict[str, str]:
    found = {"Computer": computer_name(result)}
    if result.setting:
        found |= dict(_setting(result.setting))
    if result.live and result.live.driver:
        found["Emulated board's driver"] = result.live.driver
    if devices := result.devices:
        if devices.board != "none":
            driver = f", {devices.driver} driver" if devices.driver else ""
            found["Board"] = f"{devices.board}, {devices.board_origin}{driver}"
        found["Link"] = f"{devices.link}, {devices.link_origin}"
    return found | {"Bundle's SHA-256": result.bundle_sha256 or "not recorded"}


def _setting(setting: Setting) -> Iterator[tuple[str, str]]:
    computer, unknown = setting.computer, "not reported"
    yield "Processor", f"{computer.cpu}, {computer.cores} cores"
    governor = computer.governor and f"{computer.governor} governor"
    yield "Power mode", ", ".join(filter(None, (computer.power_mode, governor))) or unknown
    seen = " to ".join(f"{mhz:,.0f}" for mhz in dict.fromkeys(setting.clock_range_mhz or ()))
    most = f"at most {computer.max_clock_mhz:,.0f} MHz" if computer.max_clock_mhz else ""
    yield "Clock", ", ".join(filter(None, (seen and f"{seen} MHz seen", most))) or unknown
    if setting.temperature_peak_c is None:
        yield "Temperature", "no sensor"
    flags = setting.throttling._asdict()
    raised = ", ".join(name.replace("_", " ") for name, flag in flags.items() if flag)
    yield "Throttling", raised or ("none" if False in flags.values() else unknown)
    yield "System", f"{computer.os}, kernel {computer.kernel}"
    yield "Versions", ", ".join(" ".join(pair) for pair in setting.versions.items())
    yield "Measured", f"{setting.date}, with --seconds {setting.seconds:g} --load {setting.load}"


def caveats(result: Result) -> Iterator[str]:
    if not result.setting:
        yield "This result is from mubridge 0.4 or earlier, which kept no stages or intervals."
    if not result.live:
        yield f"The live loop was not measured. {result.live_error or ''}".strip()
    elif (
        lost := (result.live.hops or 0) and result.live.hops - result.live.hop_to_firmware_ms.count
    ):
        yield f"{lost} live hops were never acknowledged. They count as missed, and have no time."
    for where, part in (("paced", result), ("live", result.live), ("devices'", result.devices)):
        if part and part.hops_without_window:
            yield (
                f"{part.hops_without_window} of the {where} hops had no valid window, since the "
                "guard found a fault. The decoder may skip such hops, which makes them quicker."
            )
    yield from result.plain_notes
    for plain in result.plain:
        if plain.largest_difference > _AGREEMENT:
            yield f"{plain.runtime} is up to {plain.largest_difference:.2f} off our probabilities."
    if result.setting and any(result.setting.throttling):
        yield "This computer has been throttled or short of power, which may have slowed it."
