"""Which pins of each board are fit for which job."""

OUTPUT = "an output"
PWM = "a PWM output"
INPUT = "a switch"
ANALOG = "an analog input"

_PICO_PINS = tuple(range(23)) + (26, 27, 28)  # noqa: RUF005 - MicroPython cannot unpack here
_PICO = {OUTPUT: _PICO_PINS, PWM: _PICO_PINS, INPUT: _PICO_PINS, ANALOG: (26, 27, 28)}
# Left out: pins that choose the boot mode or pulse during it, the console's, and the flash's.
# The second converter is left out too, since the radio takes it.
# 16 and 17 are free on a WROOM-32, but a WROVER's or a PICO-D4's memory takes them.
_ESP32_PINS = (4, 13, 16, 17, 18, 19, 21, 22, 23, 25, 26, 27, 32, 33)
_ESP32 = {
    OUTPUT: _ESP32_PINS,
    PWM: _ESP32_PINS,
    INPUT: _ESP32_PINS,
    ANALOG: (32, 33, 34, 35, 36, 39),
}

#: By board: the module that only its MicroPython port has, and its pins by job.
BOARDS = {"pico-w": ("rp2", _PICO), "pico-2-w": ("rp2", _PICO), "esp32": ("esp32", _ESP32)}

_PICO_UARTS = (((0, 12, 16), (1, 13, 17)), ((4, 8, 20), (5, 9, 21)))


def uart_number(board: str, tx_pin: int, rx_pin: int) -> int:
    if BOARDS[board][0] == "esp32":
        return 1
    for number, (tx_pins, rx_pins) in enumerate(_PICO_UARTS):
        if tx_pin in tx_pins and rx_pin in rx_pins:
            return number
    raise ValueError(f"no UART of a {board} has tx_pin {tx_pin} and rx_pin {rx_pin}; try 0 and 1")


def check(board: str, uses: "list[tuple[str, str, int]]") -> None:
    """`uses` holds (setting, job, pin)."""
    port, pins_for = BOARDS[board]
    for index, (name, job, pin) in enumerate(uses):
        if pin not in pins_for[job]:
            choices = ", ".join(str(choice) for choice in pins_for[job])
            raise ValueError(f"{name} is {pin}, but {job} on this board needs one of {choices}")
        for other_name, other_job, other in uses[:index]:
            if pin == other:
                raise ValueError(f"{other_name} and {name} are both {pin}; give each its own pin")
            if (
                port == "rp2"
                and job == other_job == PWM
                and _share_pwm(name, pin, other_name, other)
            ):
                raise ValueError(f"{other_name} and {name} share a PWM generator; move one")


def _share_pwm(name: str, pin: int, other_name: str, other: int) -> bool:
    """Pins 16 apart carry one signal. An even pin and the next have one frequency."""
    frequencies_differ = name.endswith("pulse_pin") != other_name.endswith("pulse_pin")
    return pin % 16 == other % 16 or (frequencies_differ and pin % 16 // 2 == other % 16 // 2)
