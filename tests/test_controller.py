"""`flash`, `fit`, `doctor` and the link, against the firmware booted on real MicroPython."""

import json
import os
import re
import signal
import stat
import struct
import subprocess
import time

import pytest

from boards import EXAMPLES, HOMING_SECONDS, KEY, attended, install, levels, pulses
from kit import MUBRIDGE, mubridge, succeeds, wait_until
from kits import kit
from mubridge import MubridgeError, Operator, keyring, open_link
from mubridge.emulator.terminal import TerminalDevice
from mubridge.link import Link
from mubridge.operator import Interrupted
from mubridge.wires.serial_port import SerialWire
from mubridge_firmware import files, keys, notices, protocol
from mubridge_firmware.channel import Channel
from mubridge_host import flash
from mubridge_host.controller import remote
from mubridge_host.controller.config_file import read_config

HAND = EXAMPLES / "pico-w-hand.toml"
_SWITCHES = {
    "emergency stop": "emergency_stop",
    "release button": "release",
    "bumper": "bumper",
    "stop switch": "stop",
    "hold-to-run button": "hold_to_run",
}


def follow_instructions(board, *arguments, typed=""):
    """Runs a command, and does at the panel what it asks. Returns (exit status, all it said)."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    said = ""
    with subprocess.Popen([*MUBRIDGE, *arguments], text=True, **pipes) as command:
        command.stdin.write(typed)
        command.stdin.close()
        for line in command.stdout:
            said += line
            if request := re.fullmatch(r"(Press|Let go of) the (.*)\.\n", line):
                board.set_switch(_SWITCHES[request[2]], request[1] == "Press")
            elif "until the hand has opened" in line:
                time.sleep(0.1)
                board.set_switch("release", True)
            elif "press the arm button" in line:
                board.set_switch("release", False)
                time.sleep(0.1)
                board.click("arm")
            elif "holds the hold-to-run" in line:
                time.sleep(0.1)
                board.set_switch("hold_to_run", True)
    return command.returncode, said


def set_jumper(board, fitted):
    board.set_switch("maintenance", fitted)
    board.reset()


def stored(board, name):
    return json.loads((board.flash_folder / name).read_text())


def connect(port):
    with open_link(f"serial:{port}") as link:
        return link.connect()


def test_from_a_blank_board_to_a_fitted_and_checked_hand(controller, key_folder, tmp_path):
    config = tmp_path / "kit.toml"
    config.write_text(HAND.read_text().replace("3000", "2500"))
    (controller.flash_folder / "main.py").write_text("the user's own")
    flashed = mubridge("flash", config, "--port", controller.port)
    assert succeeds(flashed) == f"--link serial:{controller.port}\n"
    assert "mubridge fit" in flashed.stderr
    assert "Copying the firmware: 100%" in flashed.stderr
    assert (controller.flash_folder / "main.py.old").read_text() == "the user's own"
    (key_file,) = key_folder.iterdir()
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert json.loads(key_file.read_text()) == stored(controller, files.KEY)

    set_jumper(controller, True)
    fit = "fit", "--port", controller.port
    status, said = follow_instructions(controller, *fit, typed="cc\n\n")  # then the input ends
    assert (status, (controller.flash_folder / files.FITTING).exists()) == (1, False)
    assert "Traceback" not in said

    controller.reset()
    typed = "CCCCC\n\n\ncc\n\n\n" + "ccccc\n" * 3 + "cccccc\n c \n\n\nf\nt\n\n"
    status, said = follow_instructions(controller, *fit, typed=typed)
    assert status == 0, said
    assert "right_hand: 14% to 46% closed, at 60% speed" in said
    assert all(advice in said for advice in ("10% or more", "Type 1 to 5", "Try this speed first"))

    again = flash(config, controller.port)
    assert (again.key_path, again.unfitted) == (key_file, ())
    assert not (controller.flash_folder / "main.py.old.old").exists()

    time.sleep(0.5)
    set_jumper(controller, False)
    controller.changes.clear()
    status, said = follow_instructions(controller, "doctor", "--link", f"serial:{controller.port}")
    assert status == 0, said
    assert said.count("ok  ") == 7
    widths = [width for _, width in pulses(controller)]
    assert (min(widths), max(widths), widths[-1]) == pytest.approx((1140, 1268, 1140), abs=1)


def test_flash_replaces_the_key_or_voids_the_fitting_only_when_it_must(controller, tmp_path):
    controller.set_switch("maintenance", True)
    install(controller, read_config(HAND))
    (tmp_path / "longer.toml").write_text(HAND.read_text().replace("us = 2000", "us = 2200"))
    flashed = flash(tmp_path / "longer.toml", controller.port, new_key=True)
    assert flashed.unfitted == ("right_hand",)
    assert keys.parse(stored(controller, files.KEY)) != KEY


def test_flash_refuses_another_board_or_a_running_one_and_changes_nothing(controller, monkeypatch):
    with pytest.raises(MubridgeError, match="is not the esp32"):
        flash(EXAMPLES / "esp32-hand.toml", controller.port)
    assert not list(controller.flash_folder.iterdir())
    install(controller, kit("switches"))
    monkeypatch.setattr(remote, "ANSWER_SECONDS", 2)
    with pytest.raises(MubridgeError, match="fit the maintenance jumper"):
        flash(HAND, controller.port)
    assert connect(controller.port).device == protocol.DEVICE_CHAIR


@pytest.mark.parametrize(
    ("controller", "example"),
    [("esp32" if "esp32" in path.name else "rp2", path) for path in sorted(EXAMPLES.iterdir())],
    indirect=["controller"],
    ids=lambda value: getattr(value, "stem", ""),
)
def test_each_example_runs_in_a_100_kb_heap(controller, example):
    settings = read_config(example)
    install(controller, settings)
    kind, boots = settings["link"]["kind"], controller.boots
    if kind == "ble":  # nothing can connect to the fake radio
        time.sleep(1.5)
    else:
        port = controller.uart_port if kind == "uart" else controller.port
        assert (
            succeeds(mubridge("doctor", "--link", f"serial:{port}", "--link-only")).count("ok  ")
            == 3
        )
    assert controller.boots == boots
    assert levels(controller, settings["panel"]["armed_light_pin"]) == [0]
    if "chair" not in settings:
        controller.click("release", 0.5)
        assert any(level for _, _, level in controller.changes)


def test_a_radio_that_fails_to_start_leaves_usb_and_the_release_button(controller):
    (controller.flash_folder / "bluetooth.py").write_text("def BLE():\n    raise OSError(5)")
    install(controller, kit("h-bridge") | {"link": {"kind": "ble"}})
    controller.click("release")
    assert any(levels(controller, 12))
    assert connect(controller.port).hands() == {"left": 0}


@pytest.mark.parametrize("kind", ["switches", "proportional"])
def test_doctor_tries_a_chair_s_outputs_behind_the_open_relay(controller, kind):
    install(controller, kit(kind))
    status, said = follow_instructions(controller, "doctor", "--link", f"serial:{controller.port}")
    assert status == 0, said
    assert said.count("ok  ") == 13
    now, seen = {}, set()
    for _, name, level in controller.changes:
        now[name] = level
        active = {name for name, level in now.items() if level not in (0, 2040, 2061)} - {"6"}
        assert active == {"15"} or "15" not in active
        seen |= active
    assert seen == {"15"} | ({"10", "11", "12", "13"} if kind == "switches" else {"0x60", "0x61"})


def test_doctor_finds_a_hand_that_does_not_follow(controller):
    install(controller, kit("h-bridge", current_limit_ma=1300))  # its sensor never changes
    status, said = follow_instructions(controller, "doctor", "--link", f"serial:{controller.port}")
    assert status == 1
    assert "FAIL  The hand did not follow its motor" in said


def test_doctor_runs_on_the_virtual_hand():
    assert "reached 40% and 0%" in succeeds(mubridge("doctor", "--link", "Virtual"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (files.CONFIG, None, "configuration is missing"),
        (files.CONFIG, '{"format": 1, "bo', "configuration is missing"),
        (files.CONFIG, json.dumps(read_config(EXAMPLES / "esp32-hand.toml")), "another board"),
        (files.KEY, None, "key is missing"),
        ("", None, "maintenance mode"),
    ],
    ids=["no config", "cut config", "other board", "no key", "jumper"],
)
def test_standing_by_leaves_the_outputs_alone_and_lets_mpremote_in(
    controller, name, content, cause
):
    install(controller, kit("servo"))
    if content:
        (controller.flash_folder / name).write_text(content)
    elif name:
        (controller.flash_folder / name).unlink()
    set_jumper(controller, not name)
    controller.changes.clear()
    with pytest.raises(MubridgeError, match=cause):
        connect(controller.port)
    assert remote.Remote(controller.port).evaluate("result = 6 * 7") == 42
    assert controller.changes == []


def test_the_link_needs_this_kit_s_key(controller):
    install(controller, kit("servo"))
    path = keyring.key_path(keys.kit_id(KEY))
    for content in (json.dumps(keys.stored(bytes(16))), "{"):
        path.write_text(content)
        with pytest.raises(MubridgeError, match="is damaged"):
            connect(controller.port)
    path.unlink()
    with pytest.raises(MubridgeError, match=f"lacks the kit's key, {path}"):
        connect(controller.port)


def test_protocol_1_firmware_is_told_apart():
    class Old(TerminalDevice):
        def _serve(self):
            if self._receive(0.01):
                welcome = struct.pack("<HBB4s", 1234, 1, 1, b"abcd")
                self._transmit(bytes(Channel(True).encode(protocol.WELCOME, welcome)), 1)

    with Old() as old, pytest.raises(MubridgeError, match=r"speaks protocol 1.*mubridge flash"):
        connect(old.port)


def test_a_hang_resets_the_board_and_the_link_comes_back_disarmed(controller):
    install(controller, kit("switches"))
    with open_link(f"serial:{controller.port}") as link:
        operator = Operator(link)
        with attended(controller):
            operator.keep((protocol.STOP,), lambda status: status.armed, 10)
        operator.keep((protocol.STOP,), lambda _: False, 0.1)
        controller.set_switch("hold_to_run", True)
        operator.wait_until_ready()
        drive = protocol.DRIVE, 100, 0
        assert operator.keep(drive, lambda _: 1 in levels(controller, 10), 5)
        controller.process.send_signal(signal.SIGALRM)  # as its watchdog does
        assert operator.keep(drive, lambda status: not status.connected, 5)
        assert operator.keep(drive, lambda status: status.connected, 5)
        controller.changes.clear()
        assert not operator.keep(drive, lambda status: status.armed, 1)
        assert (link.status.notice, controller.changes) == (notices.RESTARTED, [])


def test_the_link_reopens_a_port_that_comes_back_but_not_to_another_kit(controller, tmp_path):
    install(controller, kit("servo"))
    port = tmp_path / "port"
    with type(controller)() as first:
        install(first, kit("servo"))
        port.symlink_to(first.port)
        link = Link("port", lambda: SerialWire(str(port)))
        link.connect()
    wait_until(lambda: not link.poll(0.01).connected)
    assert link.send(protocol.STOP) is None
    port.unlink()
    port.symlink_to(controller.port)
    wait_until(lambda: link.poll(0.01).connected)
    (controller.flash_folder / files.KEY).write_text(json.dumps(keys.stored(bytes(16))))
    controller.reset()
    with pytest.raises(MubridgeError, match="not the one that was there before"):
        wait_until(lambda: link.poll(0.01) is None, 10)
    link.close()


def test_an_operator_s_stroke_ends_with_the_controller_s_advice(controller):
    install(controller, kit("servo", longest_run_ms=1000))
    controller.click("release", HOMING_SECONDS)
    with open_link(f"serial:{controller.port}") as link, attended(controller):
        operator = Operator(link)
        with pytest.raises(MubridgeError, match="no left hand"):
            operator.move("left", 50)
        with pytest.raises(MubridgeError, match="0 to 100% closed"):
            operator.move("right", 101)
        with pytest.raises(Interrupted, match="longest allowed time"):
            operator.move("right", 100)
    assert 1200 < pulses(controller)[-1][1] < 1400


def test_an_operator_is_told_when_a_stroke_s_one_frame_is_lost():
    with open_link("virtual") as link:
        send = link.send
        link.send = lambda action, *rest: send(
            *((protocol.CONTINUE,) if action == protocol.MOVE else (action, *rest))
        )
        with pytest.raises(Interrupted, match="did not arrive"):
            Operator(link).move("right", 60)


def test_fit_drops_what_was_typed_before_a_stop_and_serves_no_other_program(controller):
    controller.set_switch("maintenance", True)
    install(controller, kit("servo"))
    keyboard, terminal = os.openpty()
    with subprocess.Popen(
        [*MUBRIDGE, "fit", "--port", controller.port], stdin=terminal, stderr=subprocess.PIPE
    ) as fit:

        def await_text(text):
            said = b""
            while text not in said:
                assert fit.poll() is None, said
                said += fit.stderr.read1()

        try:
            await_text(b"does not know where")
            os.write(keyboard, b"ccccc\n\n")
            time.sleep(0.1)
            controller.click("release", HOMING_SECONDS)
            controller.click("arm")
            await_text(b"[0% closed]")
            os.write(keyboard, b"ccccc\n" * 5)
            wait_until(lambda: pulses(controller)[-1][1] > 1020)
            controller.click("emergency_stop")
            controller.click("arm")
            await_text(b"% closed]")
            time.sleep(1)
            assert pulses(controller)[-1][1] < 1100
        finally:
            fit.kill()
            os.close(keyboard)
            os.close(terminal)
    refusal = pytest.raises(MubridgeError, match=r"being fitted|standing by")
    with refusal, open_link(f"serial:{controller.port}") as link:
        Operator(link)


def test_a_command_takes_only_small_whole_numbers():
    with open_link("virtual") as link:
        link.connect()
        for argument in (50.0, 200):
            with pytest.raises(MubridgeError, match="whole numbers"):
                link.send(protocol.MOVE, protocol.RIGHT_HAND, argument, 100)


def test_doctor_does_not_wait_for_an_unfitted_hand_to_arm(controller):
    install(controller, kit("servo"))
    (controller.flash_folder / files.FITTING).unlink()
    controller.reset()
    status, said = follow_instructions(controller, "doctor", "--link", f"serial:{controller.port}")
    assert (status, "FAIL  The hand has not been fitted" in said) == (1, True)
