"""The whole loop: emulator, BrainFlow, `mubridge run`, a serial link, and real MicroPython."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from boards import HOMING_SECONDS, attended, install, pulses
from kit import MONTAGE, MUBRIDGE, acting, as_raw, mubridge, read_rows, succeeds, wait_until
from kits import kit
from mubridge import Bundle, MubridgeError
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.cyton import UV_PER_COUNT, CytonEmulator, play, to_counts
from mubridge.hand import Hand
from mubridge.relay import Relay
from mubridge.status import Kit
from mubridge_firmware import protocol
from mubridge_host.playback import board_samples
from mubridge_host.recording import Recording


@pytest.fixture
def hand(controller):
    install(controller, kit("servo", start_ms=50))
    controller.click("release", HOMING_SECONDS)
    controller.changes.clear()
    return controller


@contextmanager
def running(bundle, emulator, hand, *options):
    arguments = ["run", bundle, "--board", "cyton", "--port", emulator.port, "--montage", MONTAGE]
    arguments += ["--link", f"serial:{hand.port}", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with attended(hand), subprocess.Popen([*MUBRIDGE, *map(str, arguments)], **pipes) as runtime:
        try:
            yield runtime
        finally:
            runtime.kill()


@pytest.mark.parametrize("model", ["auto", "eegnet"])
def test_real_eeg_moves_the_servo_as_replay_says(real_bundle, model, data, hand, tmp_path):
    bundle, test_run = tmp_path / "eager.mubridge", data / "eegmmidb/S002/S002R12.edf"
    trained = Bundle.load(real_bundle(model))
    replace(trained, policy=replace(trained.policy, threshold=0.75)).save(bundle)  # more strokes
    events = "T0=rest,T1=left,T2=right"
    scored = json.loads(
        succeeds(mubridge("replay", bundle, test_run, "--events", events, "--json"))
    )
    assert scored["trials"]["trials"] == 15
    assert scored["trials"]["correct"] >= 10  # two have no window, for muscle
    assert len(scored["commands"]) >= 3

    samples = to_counts(board_samples(Recording(test_run), MOTOR_MONTAGE, 250)) * UV_PER_COUNT
    as_raw(samples).save(tmp_path / "sent_raw.fif", fmt="double", verbose="ERROR")
    succeeds(
        mubridge("replay", bundle, tmp_path / "sent_raw.fif", "--decisions", tmp_path / "a.csv")
    )
    sent_at = []
    with (
        CytonEmulator(
            play(samples), speed=3, on_hop=lambda: sent_at.append(time.monotonic())
        ) as board,
        running(
            bundle, board, hand, "--decisions", tmp_path / "b.csv", "--seconds", 123
        ) as runtime,
    ):
        printed, messages = runtime.communicate(timeout=200)
    assert runtime.returncode == 0, messages

    replayed, live = read_rows(tmp_path / "a.csv"), read_rows(tmp_path / "b.csv")
    for column in ("time_s", "command", "fault"):
        assert [row[column] for row in live] == [row[column] for row in replayed]
    np.testing.assert_allclose(
        *([float(row["p_left"] or "nan") for row in rows] for rows in (live, replayed)), atol=1e-6
    )
    fired = [(sent_at[hop], row["command"]) for hop, row in enumerate(live) if row["command"]]
    assert {name for _, name in fired} == {"left", "right"}
    assert len(printed.splitlines()) == len(fired)

    assert all(at >= fired[0][0] for at, _ in pulses(hand))
    for (start, name), (end, _) in zip(fired, [*fired[1:], (np.inf, None)], strict=True):
        widths = [width for at, width in pulses(hand) if at < start][-1:] or [1000]
        widths += [width for at, width in pulses(hand) if start <= at < end]
        direction, goal = (1, 2000) if name == "right" else (-1, 1000)
        # The first tenth may belong to the stroke before.
        assert np.all(direction * np.diff(widths[len(widths) // 10 :]) >= 0)
        assert abs(widths[-1] - goal) <= 1 or direction * (widths[-1] - widths[0]) > 200


@contextmanager
def mid_stroke(simulated_bundle, hand):
    with (
        CytonEmulator(play(acting([("right", 30)]))) as board,
        running(simulated_bundle("csp-lda"), board, hand) as runtime,
    ):
        wait_until(lambda: pulses(hand) and pulses(hand)[-1][1] > 1100)
        yield board, runtime


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (lambda board, runtime: board.inject("unplug"), "has disappeared"),
        (lambda board, runtime: board.inject("silence"), None),
        (lambda board, runtime: runtime.kill(), None),
        (lambda board, runtime: runtime.send_signal(signal.SIGSTOP), None),
        (lambda board, runtime: runtime.terminate(), ""),
    ],
    ids=["unplugged", "silent", "killed", "frozen", "terminated"],
)
def test_the_servo_stops_within_300_ms(simulated_bundle, hand, mishap, message):
    with mid_stroke(simulated_bundle, hand) as (board, runtime):
        width_before = pulses(hand)[-1][1]
        mishap(board, runtime)
        time.sleep(1.5)
        # By the firmware's own clock: the servo travels 1000 µs in 2500 ms, and at half that speed
        # on average while it brakes for 50 ms.
        stopped_after_ms = 2.5 * (pulses(hand)[-1][1] - width_before) + 25
        print(f"stopped after {stopped_after_ms:.0f} ms")
        assert 25 <= stopped_after_ms <= 300
        if message is not None:
            _, said = runtime.communicate(timeout=10)
            assert runtime.returncode == bool(message), said
            assert message in said
            assert "Traceback" not in said


def test_a_run_outlives_a_reset_of_the_controller_which_stays_disarmed(simulated_bundle, hand):
    with mid_stroke(simulated_bundle, hand) as (_, runtime):
        hand.reset()
        hand.changes.clear()
        said = []
        while not said or "does not know where the hand is" not in said[-1]:
            said.append(runtime.stderr.readline())
            assert said[-1]
    assert "Lost the controller" in said[-2]
    assert not pulses(hand)


def test_emulate_prints_options_that_run_accepts_and_obeys_typing(simulated_bundle):
    with subprocess.Popen(
        [*MUBRIDGE, "emulate", "--speed", "4", "--daisy", "--fault", "rail@5"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as emulator:
        try:
            options = emulator.stdout.readline().split()
            print("Left", file=emulator.stdin, flush=True)
            bundle = simulated_bundle("csp-lda")
            result = mubridge("run", bundle, *options, "--link", "virtual", "--seconds", 12)
        finally:
            emulator.terminate()
    assert "left -> open" in succeeds(result)
    assert "amplifier's limit" in result.stderr


def test_the_demo_plays_a_recording_to_a_bundle(simulated_bundle, tmp_path):
    as_raw(acting([("rest", 3), ("right", 4), ("rest", 2)])).save(tmp_path / "a_raw.fif")
    result = mubridge("demo", simulated_bundle("csp-lda"), tmp_path / "a_raw.fif", "--speed", 3)
    assert "right -> close" in succeeds(result)
    assert "closing" in result.stderr
    assert "arm button" not in result.stderr


def test_a_stalled_consumer_costs_rows_not_time():
    seen = []
    relay = Relay(seen.extend, capacity=10)
    for item in range(25):  # nothing consumes yet
        relay.put(item)
    with relay:
        pass
    assert (seen, relay.dropped) == (list(range(10)), 15)


@pytest.mark.parametrize(
    ("movements", "expected"),
    [
        (["right", "left"], {"left": "open", "right": "close"}),
        (["grasp"], {"grasp": "toggle"}),
        (["grasp", "release"], {"grasp": "close", "release": "open"}),
        (["right_hand", "left grasp"], {"right_hand": "close", "left grasp": "open"}),
        (["fists", "feet"], {}),
        (["right", "feet"], {}),
        (["feet", "left", "right"], {"left": "open", "right": "close"}),
    ],
)
def test_default_actions(movements, expected):
    assert Hand(["rest", *movements]).actions == expected


def attached(movements, capabilities, actions=None, device=protocol.DEVICE_HAND):
    hand = Hand(["rest", *movements], actions)
    hand.attach(Kit(protocol.VERSION, device, capabilities, b"abc"))
    return hand


def test_toggle_opens_a_partly_closed_hand_and_rest_can_have_no_action():
    hand = attached(["grasp"], protocol.RIGHT_HAND)
    actions = [hand.action("grasp", (0, closed))[0] for closed in (2, 10, 70, 10)]
    # The last is an opening that ended short, which must not make the hand open for ever.
    assert actions == [protocol.CLOSE, protocol.OPEN, protocol.OPEN, protocol.CLOSE]
    with pytest.raises(MubridgeError, match="rest=close"):
        Hand(["rest", "grasp"], {"rest": "close"})


def test_with_two_hands_each_side_toggles_its_own():
    hand = attached(["left", "right"], protocol.LEFT_HAND | protocol.RIGHT_HAND)
    assert hand.action("left", (0, 80)) == (protocol.CLOSE, protocol.LEFT_HAND)
    assert hand.action("right", (0, 80)) == (protocol.OPEN, protocol.RIGHT_HAND)
    chosen = attached(["left", "right"], 3, {"Left": "Open", "right": "close Left"})
    assert chosen.action("left", (0, 0)) == (protocol.OPEN, 3)
    assert chosen.action("right", (0, 0)) == (protocol.CLOSE, protocol.LEFT_HAND)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((["fists", "feet"], 1), "--actions fists=open,feet=close"),
        ((["left", "right"], 1, {"left": "open-right"}), "has no right hand"),
        ((["left", "right"], 1, None, protocol.DEVICE_CHAIR), "drives a chair"),
        ((["left", "right"], 1 | protocol.FITTING), "is being fitted"),
    ],
)
def test_these_drive_nothing(arguments, cause):
    with pytest.raises(MubridgeError, match=cause):
        attached(*arguments)
