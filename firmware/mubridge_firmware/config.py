"""The controller's configuration: every setting, its range and its default."""

from mubridge_firmware import pins
from mubridge_firmware.actuators.sensors import limit_microvolts
from mubridge_firmware.fitting import HANDS
from mubridge_firmware.pins import ANALOG, INPUT, OUTPUT, PWM

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from typing import Any

FORMAT = 1
QUICKEST_BLIND_STROKE_MS = 2000

# A setting is (what it may be, its default). It may be a pin for a job, a range, or some words.
_REQUIRED = "required"
_OPTIONAL = None


def _between(low: int, high: int) -> range:
    return range(low, high + 1)


def _joined(*tables: dict) -> dict:
    return {name: rule for table in tables for name, rule in table.items()}


_LINKS = {
    "usb": {},
    "uart": {"tx_pin": (OUTPUT, _REQUIRED), "rx_pin": (INPUT, _REQUIRED)},
    "ble": {},
}
_PANEL = {
    "arm_pin": (INPUT, _REQUIRED),
    "emergency_stop_pin": (INPUT, _REQUIRED),
    "maintenance_pin": (INPUT, _REQUIRED),
    "stop_switch": (("normally-open", "normally-closed"), "normally-open"),
    "armed_light_pin": (OUTPUT, _OPTIONAL),
}
_HAND_PANEL = _joined(_PANEL, {"release_pin": (INPUT, _REQUIRED), "stop_pin": (INPUT, _OPTIONAL)})
_CHAIR_PANEL = _joined(
    _PANEL, {name: (INPUT, _REQUIRED) for name in ("hold_to_run_pin", "bumper_pin", "stop_pin")}
)

_POSITION = ("position_pin", "open_reading", "closed_reading")
_CURRENT = ("current_pin", "current_limit_ma", "current_mv_per_amp")
_MOST_SENSOR_MV = 2769  # 55,000 on a Pico's scale, which messages round down
_HAND = {
    "own_stroke_ms": (_between(100, 15_000), _REQUIRED),
    "stroke_ms": (_between(1000, 20_000), _REQUIRED),
    "start_ms": (_between(50, 2000), 300),
    "stop_within_ms": (_between(250, 500), 300),
    "longest_run_ms": (_between(1000, 60_000), 10_000),
    "duty_percent": (_between(5, 100), 20),
    "position_pin": (ANALOG, _OPTIONAL),
    # Clear of both rails, where a broken wire takes the reading.
    "open_reading": (_between(5000, 60_000), _OPTIONAL),
    "closed_reading": (_between(5000, 60_000), _OPTIONAL),
    "current_pin": (ANALOG, _OPTIONAL),
    "current_limit_ma": (_between(10, 10_000), _OPTIONAL),
    "current_mv_per_amp": (_between(10, 50_000), _OPTIONAL),
}
_SERVO = {
    "pulse_pin": (PWM, _REQUIRED),
    "open_us": (_between(500, 2500), _REQUIRED),
    "closed_us": (_between(500, 2500), _REQUIRED),
}
_H_BRIDGE = {
    "open_pin": (PWM, _REQUIRED),
    "close_pin": (PWM, _REQUIRED),
    "position_pin": (ANALOG, _REQUIRED),
    "least_power_percent": (_between(0, 50), 10),
    "most_power_percent": (_between(50, 100), 100),
}
_MOTORS = {"servo": _joined(_HAND, _SERVO), "h-bridge": _joined(_HAND, _H_BRIDGE)}

_CHAIR = {
    "enable_pin": (OUTPUT, _REQUIRED),
    "longest_run_ms": (_between(1000, 600_000), 10_000),
    "duty_percent": (_between(5, 100), 100),
}
_SWITCHES = {
    "forward_pin": (OUTPUT, _REQUIRED),
    "reverse_pin": (OUTPUT, _REQUIRED),
    "left_pin": (OUTPUT, _REQUIRED),
    "right_pin": (OUTPUT, _REQUIRED),
    "start_ms": (_between(100, 5000), 200),
    "stop_within_ms": (_between(250, 500), 250),
}
_PROPORTIONAL = {
    "scl_pin": (OUTPUT, _REQUIRED),
    "sda_pin": (OUTPUT, _REQUIRED),
    "speed_address": (_between(0x60, 0x67), _REQUIRED),
    "turn_address": (_between(0x60, 0x67), _REQUIRED),
    "speed_neutral": (_between(1024, 3072), _REQUIRED),
    "turn_neutral": (_between(1024, 3072), _REQUIRED),
    "speed_swing": (_between(-2047, 2047), _REQUIRED),
    "turn_swing": (_between(-2047, 2047), _REQUIRED),
    "forward_percent": (_between(0, 100), 30),
    "reverse_percent": (_between(0, 100), 0),  # the rider cannot see behind
    "turn_percent": (_between(0, 100), 30),
    "start_ms": (_between(200, 5000), 2000),
    "stop_within_ms": (_between(250, 500), 300),
}
_CHAIRS = {"switches": _joined(_CHAIR, _SWITCHES), "proportional": _joined(_CHAIR, _PROPORTIONAL)}
_KINDS = _joined({"link": _LINKS, "chair": _CHAIRS}, {name: _MOTORS for name in HANDS})


def check(document: object) -> dict:
    """The configuration with its defaults filled in. A ValueError names what is wrong."""
    if not isinstance(document, dict):
        raise ValueError("it is missing, or is not a table of settings")
    config = {
        "format": _value(document, "", "format", ((FORMAT,), _REQUIRED)),
        "board": _value(document, "", "board", (tuple(sorted(pins.BOARDS)), _REQUIRED)),
    }
    _refuse_unknown(document, "", ["format", "board", "panel"] + list(_KINDS))  # noqa: RUF005
    hands = [name for name in HANDS if name in document]
    if bool(hands) == ("chair" in document):
        raise ValueError("it needs either [chair], or one or both of [left_hand] and [right_hand]")
    uses = []
    for name in ["link", "panel"] + (hands or ["chair"]):
        config[name] = _section(document, name, uses)
    pins.check(config["board"], uses)
    if config["link"]["kind"] == "uart":
        pins.uart_number(config["board"], config["link"]["tx_pin"], config["link"]["rx_pin"])
    if config["panel"]["stop_switch"] == "normally-closed" and "stop_pin" not in config["panel"]:
        raise ValueError("panel.stop_pin is missing, but stop_switch describes it")
    for name in hands:
        _check_hand(config[name], name + ".", config["board"])
    if not hands and config["chair"]["kind"] == "proportional":
        _check_converters(config["chair"])
    return config


def _section(document: dict, name: str, uses: list) -> dict:
    given, prefix = document.get(name), name + "."
    if not isinstance(given, dict):
        raise ValueError(f"it needs one [{name}] section")
    if name == "panel":
        rules = _CHAIR_PANEL if "chair" in document else _HAND_PANEL
    else:
        kind_rule = tuple(sorted(_KINDS[name])), _REQUIRED
        rules = _joined({"kind": kind_rule}, _KINDS[name][_value(given, prefix, "kind", kind_rule)])
    _refuse_unknown(given, prefix, list(rules))
    section = {}
    for setting in sorted(rules):
        value = _value(given, prefix, setting, rules[setting])
        if value is not None:
            section[setting] = value
            if setting.endswith("_pin"):
                uses.append((prefix + setting, rules[setting][0], value))
    return section


def _refuse_unknown(given: dict, prefix: str, known: list) -> None:
    for name in given:
        if name not in known:
            choices = ", ".join(sorted(known))
            raise ValueError(f"{prefix}{name} is not a setting here. These are: {choices}")


def _value(given: dict, prefix: str, name: str, rule: tuple) -> "Any":
    allowed, default = rule
    if name not in given and default is not _REQUIRED:
        return default
    value = given.get(name)
    if isinstance(allowed, str):
        valid, wanted = type(value) is int, "a GPIO number"
    elif isinstance(allowed, range):
        valid = type(value) is int and allowed[0] <= value <= allowed[-1]
        spell = hex if name.endswith("_address") else str
        wanted = f"a whole number from {spell(allowed[0])} to {spell(allowed[-1])}"
    else:
        valid = type(value) is type(allowed[0]) and value in allowed
        wanted = " or ".join(repr(choice) for choice in allowed)
    if not valid:
        found = repr(value) if name in given else "missing"
        raise ValueError(f"{prefix}{name} is {found}, but must be {wanted}")
    return value


def _check_hand(hand: dict, prefix: str, board: str) -> None:
    for group in (_POSITION, _CURRENT):
        missing = [name for name in group if name not in hand]
        if 0 < len(missing) < len(group):
            raise ValueError(f"{prefix}{missing[0]} is missing: {', '.join(group)} go together")
    # Or a loaded motor would fall behind, and go on moving after the firmware had stopped.
    if 4 * hand["stroke_ms"] < 5 * hand["own_stroke_ms"]:
        raise ValueError(f"{prefix}stroke_ms must be at least a quarter longer than own_stroke_ms")
    if "open_us" in hand and abs(hand["closed_us"] - hand["open_us"]) < 100:
        raise ValueError(f"{prefix}open_us and closed_us must be at least 100 apart")
    if "position_pin" in hand and abs(hand["closed_reading"] - hand["open_reading"]) < 10_000:
        raise ValueError(f"{prefix}open_reading and closed_reading must be at least 10000 apart")
    if "position_pin" not in hand and hand["own_stroke_ms"] < QUICKEST_BLIND_STROKE_MS:
        raise ValueError(
            f"{prefix}position_pin is missing. A servo whose own stroke takes under 2 s "
            "needs it, or the release button would snap the hand open"
        )
    least_mv = 200 if board == "esp32" else 50  # an ESP32 reads nothing under about 150 mV
    if "current_pin" in hand and not least_mv <= limit_microvolts(hand) // 1000 <= _MOST_SENSOR_MV:
        raise ValueError(
            f"{prefix}current_limit_ma and current_mv_per_amp must give {least_mv} mV to 2.75 V "
            "at the pin"
        )


def _check_converters(chair: dict) -> None:
    if chair["speed_address"] == chair["turn_address"]:
        raise ValueError("chair.speed_address and turn_address must differ")
    for axis in ("speed", "turn"):
        swing = abs(chair[axis + "_swing"])
        if swing < 100:
            raise ValueError(f"chair.{axis}_swing must be at least 100 either way")
        if not swing <= chair[axis + "_neutral"] <= 4095 - swing:
            raise ValueError(f"chair.{axis}_swing goes beyond the converter's 0 to 4095")
