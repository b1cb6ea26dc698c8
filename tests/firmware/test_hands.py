from types import SimpleNamespace

import pytest

import kits
from mubridge_firmware import config, notices, protocol
from mubridge_firmware.actuators.motors import HBridge
from mubridge_firmware.actuators.sensors import INRUSH_MS, CurrentLimit
from mubridge_firmware.protocol import CLOSE, DISARMED, MOVE, OPEN, READY, STOP
from plants import TRAVEL

HANDS = ["servo", "feedback servo", "h-bridge"]
FITTED = {"open_percent": 20, "closed_percent": 70, "speed_percent": 50}


def percent(rig, index=0):
    return 100 * rig.plants[index].position / TRAVEL


def stroke(rig, *command):
    """Returns how long it took."""
    start = rig.board.now
    rig.send(*command)
    rig.wait(60)
    while rig.status[1] >> 4:
        rig.wait(20)
        assert rig.board.now - start < 9000
    return rig.board.now - start


@pytest.mark.parametrize("kind", HANDS)
def test_strokes_keep_to_the_fitted_travel_and_speed(build, kind):
    rig = build(kind, FITTED).prepare()
    for action, goal, reading in ((CLOSE, 70, 100), (OPEN, 20, 0)):
        assert 0 < stroke(rig, action, rig.sides) - rig.plants[0].config["stroke_ms"] < 700
        assert percent(rig) == pytest.approx(goal, abs=1.5 if kind == "h-bridge" else 0.05)
        assert rig.status[3 + rig.plants[0].axis] == pytest.approx(reading, abs=3)
        assert (rig.state, rig.notice) == (READY, notices.NONE)


def test_a_move_goes_part_way_at_its_own_speed(build):
    rig = build("feedback servo", FITTED).prepare()
    assert 1800 < stroke(rig, MOVE, rig.sides, 60, 50) < 2300
    assert percent(rig) == pytest.approx(50, abs=0.1)
    assert 600 < stroke(rig, MOVE, rig.sides, 20, 100) < 1300
    assert percent(rig) == pytest.approx(30, abs=0.1)


def test_speed_builds_up_and_dies_down(moving):
    rig = moving(for_ms=100, start_ms=400, stop_within_ms=450)
    top = TRAVEL * 5 / 1500
    assert rig.drives()[0] == pytest.approx(top / 4, rel=0.15)
    rig.wait(400)
    assert rig.drives()[0] == pytest.approx(top, rel=0.05)
    rig.send(OPEN, rig.sides)
    rig.wait(100)
    assert rig.drives()[0] == pytest.approx(top / 2, rel=0.1)
    rig.wait(200)
    assert rig.drives()[0] == pytest.approx(-top / 4, rel=0.15)


@pytest.mark.parametrize("kind", HANDS)
def test_a_blocked_hand_does_not_spring_shut_after_a_stop(moving, kind):
    rig = moving(kind)
    rig.plants[0].jammed = True
    stroke(rig, STOP)
    rig.plants[0].jammed, blocked_at = False, percent(rig)
    rig.wait(500)
    assert (percent(rig), rig.plants[0].powered(), rig.state) == (blocked_at, False, READY)


@pytest.mark.parametrize("stopped", [False, True])
def test_a_blocked_servo_does_not_close_before_it_opens(build, stopped):
    rig = build(closed=50).prepare()
    rig.plants[0].jammed = True
    rig.send(*rig.go)
    rig.wait(150)
    if stopped:
        stroke(rig, STOP)
    rig.send(OPEN, rig.sides)
    rig.wait(5)
    rig.plants[0].jammed = False
    rig.wait(40)
    assert percent(rig) < 52


@pytest.mark.parametrize("blocked", ["stroke", "release"])
def test_release_never_trusts_where_a_servo_without_a_sensor_should_be(moving, blocked):
    rig = moving("servo", for_ms=1000)
    rig.plants[0].jammed = True
    stroke(rig, *rig.go) if blocked == "stroke" else rig.click("release", 3400)
    rig.plants[0].jammed = False
    rig.click("release", 1000)
    assert percent(rig) == 0


def test_a_hand_that_is_moved_at_rest_starts_from_there(build):
    rig = build("h-bridge").prepare()
    for _ in range(100):
        rig.plants[0].position += TRAVEL // 400
        rig.wait(5)
    stroke(rig, OPEN, rig.sides)
    assert (percent(rig) < 2, rig.notice) == (True, notices.NONE)


def test_a_stuck_current_sensor_stops_strokes_but_not_a_release(build):
    rig = build("h-bridge", closed=40)
    plant, advance = rig.plants[0], rig.plants[0].advance
    sensor = rig.board.pins[plant.config["current_pin"]]
    plant.advance = lambda elapsed_ms: advance(elapsed_ms) or setattr(sensor, "level", 65535)
    stroke(rig.prepare(), *rig.go)
    assert rig.notice == notices.OVERCURRENT
    rig.click("release", 2000)
    assert percent(rig) < 2


@pytest.mark.parametrize("board", ["pico-w", "esp32"])
@pytest.mark.parametrize(("millivolts", "over"), [(798, False), (802, True)])
def test_the_current_limit_is_the_same_voltage_on_each_board(board, millivolts, over):
    # By ESP-IDF's calibration, an ESP32's raw scale spans 3.3 V from 142 mV.
    zero_mv = 142 if board == "esp32" else 0
    pin = SimpleNamespace(read_u16=lambda: (millivolts - zero_mv) * 65535 // 3300)
    if board == "esp32":
        pin.read_uv = lambda: 1000 * millivolts
    limit = CurrentLimit(SimpleNamespace(analog=lambda _: pin), kits.kit("h-bridge")["left_hand"])
    limit.test_at_rest()
    assert (limit.stuck, limit.exceeded(INRUSH_MS)) == (over, over)


def test_a_current_limit_that_an_esp32_cannot_read_is_refused():
    pins = {"open_pin": 25, "close_pin": 26, "position_pin": 34, "current_pin": 35}
    panel = {"arm_pin": 16, "emergency_stop_pin": 17, "maintenance_pin": 18, "release_pin": 19}

    def esp32(limit_ma):
        document = kits.kit("h-bridge", current_limit_ma=limit_ma, **pins)
        return document | {"board": "esp32", "panel": panel}

    config.check(kits.kit("h-bridge", current_limit_ma=99))
    config.check(esp32(100))
    with pytest.raises(ValueError, match="must give 200 mV to"):
        config.check(esp32(99))


def test_a_real_overload_stops_a_release(build):
    rig = build("h-bridge", closed=100)
    rig.connect()
    rig.plants[0].overloaded = True
    rig.click("release", 1000)
    assert (percent(rig) > 99, rig.notice) == (True, notices.OVERCURRENT)


def test_a_reversal_at_the_very_end_is_not_lost(moving):
    rig = moving(stop_within_ms=500)
    goal = int(percent(rig)) + 2
    rig.send(MOVE, rig.sides, goal, 100)
    rig.send(OPEN, rig.sides)
    rig.wait(200)
    assert percent(rig) == goal
    rig.wait(1500)
    assert percent(rig) < 0.1


def test_a_stall_makes_the_pulse_wait_instead_of_jumping(moving):
    rig = moving(for_ms=50, start_ms=400)
    before = rig.drives()[0]
    rig.hang(100)
    rig.wait(5)
    assert rig.drives()[0] < 1.6 * before
    rig.wait(400)
    rig.hang(100)
    assert rig.drives()[0] == pytest.approx(TRAVEL * 20 / 1500, rel=0.02)


def test_arming_alone_sends_no_pulse(build):
    for kind in HANDS:
        assert not build(kind).prepare().plants[0].powered()


@pytest.mark.parametrize(("action", "closed"), [(OPEN, 0), (CLOSE, 100)])
def test_a_hand_outside_its_travel_is_not_sent_the_wrong_way(build, action, closed):
    rig = build("h-bridge", closed=closed)
    rig.fittings["left_hand"] = FITTED
    rig.reset()
    stroke(rig.prepare(), action, rig.sides)
    assert (rig.referee.motions, rig.status[3], rig.notice) == (0, closed, notices.NONE)
    rig.send(OPEN + CLOSE - action, rig.sides)
    rig.run_pass()  # in the same millisecond, so the ramp is still at zero
    rig.wait(200)
    stroke(rig, action, rig.sides)
    assert 0 < abs(percent(rig) - closed) < 10
    assert rig.notice == notices.NONE


@pytest.mark.parametrize(("reading", "action"), [(8000, CLOSE), (52_000, OPEN)])
def test_the_pulse_stays_in_range_when_the_hand_is_beyond_it(build, reading, action):
    rig = build("feedback servo", closed=100 * (action == OPEN))
    rig.plants[0].advance = lambda _: None
    rig.board.pins[rig.plants[0].config["position_pin"]].level = reading
    rig.prepare().send(action, rig.sides)
    rig.wait(10)
    assert 1_000_000 <= rig.plants[0].level("pulse_pin") <= 2_000_000


def test_the_reading_is_where_the_hand_is_and_release_starts_there(moving):
    rig = moving()
    rig.plants[0].jammed = True
    rig.wait(60)
    assert rig.status[4] == round(percent(rig))
    rig.press("release")
    rig.wait(40)
    assert rig.state == protocol.RELEASING
    assert rig.plants[0].level("pulse_pin") - 1_000_000 <= rig.plants[0].position


def test_a_sensor_that_breaks_at_rest_disarms(build):
    rig = build("h-bridge").prepare()
    rig.plants[0].wire_broken = True
    rig.wait(5)
    stroke(rig, *rig.go)
    assert (rig.state, rig.notice, rig.referee.motions) == (DISARMED, notices.SENSOR_FAILED, 0)


def test_release_survives_its_own_inrush_after_an_overload(moving):
    rig = moving("h-bridge", for_ms=800)
    rig.plants[0].overloaded = True
    rig.wait(100)
    rig.press("release")
    rig.wait(90)
    rig.plants[0].overloaded = False
    rig.wait(100)
    assert rig.drives()[0] < 0


def test_a_bridge_drives_one_way_at_a_time_and_never_past_its_goal(build):
    rig = build("h-bridge")
    bridge, plant = HBridge(rig.board, rig.config["left_hand"]), rig.plants[0]
    for level, to_go, expected in (
        (9, TRAVEL, (0, 1)),
        (-9, TRAVEL, (1, 0)),
        (9, TRAVEL, (0, 1)),
        (9, 0, (0, 0)),
        (0, TRAVEL, (0, 0)),
    ):
        bridge.drive(0, 1000 * level, 1000, to_go)
        assert (plant.level("open_pin") > 0, plant.level("close_pin") > 0) == expected


def test_each_hand_obeys_its_own_commands(build):
    rig = build("two hands").prepare()
    rig.send(CLOSE, protocol.RIGHT_HAND)
    rig.wait(2500)
    assert (percent(rig, 0), percent(rig, 1)) == pytest.approx((0, 100), abs=0.05)
    rig.deliver(rig.frame(CLOSE, protocol.LEFT_HAND))
    rig.deliver(rig.frame(OPEN, protocol.RIGHT_HAND))
    rig.deliver(rig.frame(protocol.CONTINUE, 3))
    rig.wait(300)
    assert rig.status[1] >> 4 == protocol.RISING | protocol.FALLING << 2


@pytest.mark.parametrize(
    ("kind", "sensed"),
    [("servo", 0), ("feedback servo", 4), ("h-bridge", 12), ("two hands", 4)],
)
def test_a_sensor_is_claimed_only_if_every_hand_has_it(build, kind, sensed):
    rig = build(kind)
    rig.connect()
    assert rig.handshake[0][4] & ~protocol.HAS_STOP_SWITCH == rig.sides | sensed


@pytest.mark.parametrize("fitted", [[], ["left_hand"], ["right_hand"]])
def test_an_unfitted_hand_does_not_arm_but_can_be_released(build, fitted):
    rig = build("two hands", closed=20)
    rig.fittings = {name: rig.fittings[name] for name in fitted}
    rig.reset()
    rig.prepare()
    assert (rig.state, rig.notice) == (DISARMED, notices.NOT_FITTED)
    rig.click("release", 1500)
    assert max(percent(rig, 0), percent(rig, 1)) < 2


def test_a_servo_without_a_sensor_arms_only_after_a_whole_release(build):
    rig = build("servo", FITTED, closed=100)
    rig.connect()
    rig.press("release")
    rig.wait(1200)
    assert (rig.notice, percent(rig)) == (notices.NOT_HOMED, 20)
    rig.click("release", 1)
    rig.click("arm")
    assert (rig.state, rig.notice) == (DISARMED, notices.NOT_HOMED)
    rig.click("release", 3400)
    rig.click("arm")
    assert rig.state == READY


@pytest.mark.parametrize(
    ("kind", "fault", "notice", "within_ms"),
    [
        ("h-bridge", "jammed", notices.STALLED, 130),
        ("feedback servo", "jammed", notices.STALLED, 130),
        ("two hands", "jammed", notices.STALLED, 130),
        ("h-bridge", "overloaded", notices.OVERCURRENT, 65),
        ("h-bridge", "wire_broken", notices.SENSOR_FAILED, 5),
    ],
)
def test_a_hardware_fault_switches_off_and_disarms(moving, kind, fault, notice, within_ms):
    rig = moving(kind)
    setattr(rig.plants[0], fault, True)
    rig.wait(within_ms)
    assert (rig.state, rig.board.powered()) == (DISARMED, False)
    setattr(rig.plants[0], fault, False)
    rig.wait(50)
    assert rig.notice == notice


def test_short_moves_cannot_ratchet_a_jammed_hand(build):
    rig = build("h-bridge").prepare()
    rig.plants[0].jammed = True
    for goal in (3, 6, 9):
        stroke(rig, MOVE, rig.sides, goal, 100)
    assert rig.notice == notices.STALLED


def test_a_stuck_reading_near_the_end_allows_one_try_for_each_arming(build):
    rig = build("h-bridge", closed=95)
    rig.plants[0].jammed = True
    for tries in (1, 2):
        rig.prepare()
        for _ in range(3):
            stroke(rig, *rig.go)
        assert rig.referee.motions == tries


def test_repeated_starts_do_not_let_an_eager_motor_run_ahead(build):
    rig = build("h-bridge", dict(FITTED, speed_percent=20)).prepare()
    rig.plants[0].stiction_percent = 10
    for _ in range(200):
        rig.send(*rig.go)
        rig.wait(10)
    assert percent(rig) < 20 + 100 * 0.2 * 2000 / 1500 + 1


def test_inrush_passes_but_a_chopped_overload_does_not(moving):
    rig = moving("h-bridge", for_ms=100)
    plant = rig.plants[0]
    for on_ms, off_ms, repeats, state in ((40, 200, 3, READY), (5, 5, 20, DISARMED)):
        for _ in range(repeats):
            plant.overloaded = True
            rig.wait(on_ms)
            plant.overloaded = False
            rig.wait(off_ms)
        assert rig.state == state


@pytest.mark.parametrize("kind", ["feedback servo", "h-bridge"])
def test_with_a_broken_sensor_it_does_not_arm_but_release_still_opens(build, kind):
    rig = build(kind, closed=50)
    rig.plants[0].wire_broken = True
    rig.connect()
    rig.click("arm")
    assert (rig.state, rig.notice) == (DISARMED, notices.SENSOR_FAILED)
    rig.click("release", 400)
    assert (38 if kind == "h-bridge" else 0) < percent(rig) < 48
    rig.click("release", 4000)
    assert (percent(rig), rig.notice) == (0, notices.SENSOR_FAILED)


def test_a_hang_does_not_carry_a_bridge_past_its_travel(build):
    for after_ms in range(500, 1100, 75):
        rig = build("h-bridge", dict(FITTED, speed_percent=100)).prepare()
        rig.send(*rig.go)
        rig.wait(after_ms - 200)
        rig.plants[0].jammed = True
        rig.wait(80)
        rig.plants[0].jammed = False
        rig.hang(1000)
        assert percent(rig) <= 70


def test_a_bridge_s_power_is_capped(moving):
    rig = moving("h-bridge", most_power_percent=80)
    rig.plants[0].jammed = True
    rig.wait(60)
    assert rig.drives() == [40_000]


def test_the_longest_run_pauses_but_does_not_limit_a_release(moving):
    rig = moving(longest_run_ms=1000, stop_within_ms=500)
    rig.repeated = rig.go
    rig.wait(700)
    assert (rig.state, rig.notice, rig.drives()) == (protocol.PAUSED, notices.RUN_TIME, [0])
    rig.click("release", 2500)
    assert percent(rig) < 0.1
    rig.send(STOP)
    rig.click("arm")
    assert stroke(rig, *rig.go) < 1000


def test_nagging_cannot_stretch_a_run(moving):
    rig = moving(longest_run_ms=1000, stop_within_ms=500)
    rig.repeated = None
    for _ in range(160):
        rig.deliver(rig.frame(STOP) + rig.frame(*rig.go))
        rig.wait(5)
    assert percent(rig) < 55


def test_duty_refuses_to_close_before_it_refuses_to_open(build):
    rig = build(duty_percent=5, longest_run_ms=2500).prepare()
    rig.next_pass_ms = lambda: 20
    rig.wait(100_000)  # rest is not saved up beyond the burst

    def declined(action, goal=0):
        stroke(rig, action, rig.sides, goal, 100)
        rig.wait(60)
        return rig.notice == notices.RESTING

    assert [declined(action) for action in (CLOSE, OPEN, CLOSE)] == [False] * 3
    assert not declined(MOVE, 90)
    assert declined(CLOSE)
    assert declined(MOVE, 100)
    assert not declined(OPEN)
    rig.wait(90_000)
    assert not declined(CLOSE)
