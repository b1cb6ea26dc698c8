"""The runtime's link, bleak, BlueZ and Linux against the firmware's Ble and supervisor."""

import pytest

from kits import kit
from mubridge import MubridgeError, Operator, keyring, open_link
from mubridge_firmware import config, fitting, keys, notices, protocol
from mubridge_firmware.assembly import assemble
from mubridge_firmware.ble import Ble
from plants import TRAVEL, plants_for
from simulated_board import SimulatedBoard

KEY = b"a key for radios"
LINK = "ble:" + keys.kit_name(keys.kit_id(KEY))
PATIENCE_SECONDS = 60


@pytest.fixture
def servo(radio, clock, keep_calling, tmp_path, monkeypatch):
    """The plant of a running controller, whose board follows the real clock at half speed.

    The emulated guest can stall for longer than a lease, so a long pass counts as a short one.
    """
    monkeypatch.setenv(keyring.FOLDER_VARIABLE, str(tmp_path))
    keyring.save(KEY)
    settings = config.check(kit("feedback servo", stroke_ms=6000))
    board, lived_ms = SimulatedBoard(settings), 0
    board.ticks_ms = lambda: lived_ms // 2
    (plant,) = plants_for(board, settings)
    plant.advance(0)
    transport = Ble(radio, clock, LINK.removeprefix("ble:"))
    controller = assemble(board, transport, settings, KEY, {"right_hand": fitting.WHOLE_TRAVEL})

    def step():
        nonlocal lived_ms
        began = clock.ticks_ms()
        controller.run_pass()
        lived_ms += min(clock.ticks_ms() - began, 40)
        plant.advance(20)

    keep_calling(step)
    return plant


def idle(operator, seconds):
    operator.keep((protocol.STOP,), lambda _: False, seconds)


def arm(operator, board):
    for pressed in (False, True, False):
        board.set_switch("arm", pressed)
        idle(operator, 0.3)
    operator.wait_until_ready()


def test_commands_move_the_hand_and_a_disconnect_stops_and_disarms_it(radio, servo):
    with open_link(LINK) as link:
        operator = Operator(link)
        assert (link.status.armed, link.status.notice) == (False, notices.POWERED_UP)
        arm(operator, servo.board)
        operator.move("right", 20)
        assert round(100 * servo.position / TRAVEL) == link.status.percent_closed == 20

        link.send(protocol.CLOSE, protocol.RIGHT_HAND)
        going = (protocol.CONTINUE,)
        assert operator.keep(going, lambda status: status.percent_closed >= 30, PATIENCE_SECONDS)
        radio.force_disconnect()
        cut_at = servo.position
        careless = protocol.CLOSE, protocol.RIGHT_HAND
        assert operator.keep(careless, lambda status: not status.connected, PATIENCE_SECONDS)
        assert operator.keep(careless, lambda status: status.connected, PATIENCE_SECONDS)
        assert not operator.keep(careless, lambda status: status.armed, 2)
        # The stroke takes 6 s, so this is the time to stop by the firmware's own clock.
        assert 6000 * (servo.position - cut_at) / TRAVEL <= 300
        assert link.status.notice in (notices.RECONNECTED, notices.LINK_LOST)

        arm(operator, servo.board)
        operator.move("right", 10)
        assert round(100 * servo.position / TRAVEL) == 10
    assert radio.mtus[0] == 23


def test_a_computer_without_the_key_is_told_so(servo):
    keyring.key_path(keys.kit_id(KEY)).unlink()
    with pytest.raises(MubridgeError, match="lacks the kit's key"), open_link(LINK) as link:
        link.connect()
