"""Finds a person's travel and speed by small moves, and stores them in the controller."""

import re
import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread

from mubridge import keyring
from mubridge.errors import MubridgeError
from mubridge.link import open_link
from mubridge.operator import Interrupted, Operator
from mubridge_firmware import config, files, fitting, keys, protocol
from mubridge_firmware.controller import SESSION_TIMEOUT_MS
from mubridge_host.controller.remote import Remote

NUDGE_PERCENT = 2
LONGEST_NUDGE = 5  # letters
FIRST_SPEED_PERCENT = 50
SPEED_STEP_PERCENT = 10
_NUDGE_SPEED_PERCENT = 30
_RESTART_SECONDS = 3

_JUMPER_IS_ON = """
from mubridge_firmware import start
result = start.may_fit()
"""
_START = "from mubridge_firmware import start\nstart.fit()"

Say = Callable[[str], None]
#: Takes the question, and whether a stop has just made any earlier typing unsafe.
Ask = Callable[[str, bool], str]


def fit(port: str, say: Say, ask: Ask) -> dict[str, dict[str, int]]:
    """Nothing is stored unless every question is answered."""
    remote = Remote(port)
    stored_config, stored_key = remote.read_json(files.CONFIG, files.KEY)
    try:
        settings, key = config.check(stored_config), keys.parse(stored_key)
    except ValueError as error:
        raise MubridgeError("The board is not set up. Run `mubridge flash` first.") from error
    if "chair" in settings:
        raise MubridgeError(
            "This controller drives a chair, which needs no fitting. To change its limits, edit "
            "its file and run `mubridge flash` again."
        )
    if not remote.evaluate(_JUMPER_IS_ON):
        raise MubridgeError(
            "A fitting needs maintenance mode. Fit the jumper, and reset the board."
        )
    keyring.save(key)
    remote.run("exec", "--no-follow", _START)
    fittings = {}
    with open_link(f"serial:{remote.port}") as link:
        operator = Operator(link, say, fitting=True)
        try:
            for side in operator.kit.hands():
                name = f"{side}_hand"
                fittings[name] = _Guide(operator, side, settings[name], say, ask).run()
        except MubridgeError as error:
            cause = error if link.status.connected else "The controller was reset or unplugged."
            raise MubridgeError(
                f"{cause} Nothing was stored: reset it with the jumper on, and fit again."
            ) from error
    say("Storing the fitting. Leave the cable in.")
    # Without a session the board's watchdog restarts it, into maintenance mode.
    time.sleep(SESSION_TIMEOUT_MS / 1000 + _RESTART_SECONDS)
    remote.write_json(files.FITTING, fitting.stored(fittings, settings))
    remote.run("reset")
    return fittings


class _Guide:
    def __init__(self, operator: Operator, side: str, hand: dict, say: Say, ask: Ask) -> None:
        self._operator, self._side, self._hand = operator, side, hand
        self._axis = operator.kit.hands()[side]
        self._say, self._ask_user = say, ask
        self._was_stopped = False

    def run(self) -> dict[str, int]:
        self._say(f"Fitting the {self._side} hand. Nobody should be wearing it yet.")
        self._operator.wait_until_ready()
        self._say(
            f"Type o to open it by {NUDGE_PERCENT}% or c to close it, up to {LONGEST_NUDGE} "
            "letters at once. Enter alone accepts. Ctrl-C stops, and stores nothing."
        )
        self._nudge("1. Match the person's relaxed hand, then put it on")
        while True:
            opened = self._nudge("2. Find the most open that is comfortable")
            closed = self._nudge("3. Find the most closed that is comfortable")
            if closed - opened >= fitting.SHORTEST_TRAVEL_PERCENT:
                break
            self._say(f"Closed must be {fitting.SHORTEST_TRAVEL_PERCENT}% or more above open.")
        speed = self._choose_speed(opened, closed)
        return {"open_percent": opened, "closed_percent": closed, "speed_percent": speed}

    def _nudge(self, task: str) -> int:
        """Returns the position accepted, which is where the hand really is."""
        goal = self._position()
        while answer := self._ask(f"{task} [{self._position()}% closed]"):
            if not re.fullmatch(f"o{{1,{LONGEST_NUDGE}}}|c{{1,{LONGEST_NUDGE}}}", answer):
                self._say(f"Type 1 to {LONGEST_NUDGE} of o, or of c, or Enter alone.")
                continue
            # A loaded motor ends short of its goal, so go on from whichever is further.
            change = NUDGE_PERCENT * len(answer)
            if answer[0] == "c":
                goal = min(max(goal, self._position()) + change, 100)
            else:
                goal = max(min(goal, self._position()) - change, 0)
            if not self._move(goal, _NUDGE_SPEED_PERCENT):
                goal = self._position()
        return self._position()

    def _choose_speed(self, opened: int, closed: int) -> int:
        """Only a speed that the person has felt both ways can be accepted."""
        speed, tried = FIRST_SPEED_PERCENT, False
        self._say("Type t to try the speed, s for slower or f for faster. Enter alone accepts.")
        while True:
            seconds = (closed - opened) * self._hand["stroke_ms"] / speed / 1000
            answer = self._ask(f"4. Choose the speed [{speed}%, about {seconds:.1f} s a stroke]")
            if answer in ("s", "f"):
                speed += SPEED_STEP_PERCENT * (1 if answer == "f" else -1)
                speed, tried = min(max(speed, fitting.SLOWEST_PERCENT), 100), False
            elif answer == "t":
                tried = all(self._move(goal, speed) for goal in (opened, closed, opened))
            elif answer:
                self._say("Type t, s or f, or Enter alone.")
            elif tried:
                return speed
            else:
                self._say("Try this speed first: type t.")

    def _position(self) -> int:
        return self._operator.link.status.readings[self._axis]

    def _move(self, percent: int, speed_percent: int) -> bool:
        """A move that met a stop is dropped: it must not run when the controller is armed again."""
        try:
            if not self._operator.link.status.armed:
                raise Interrupted("That move was not made.")
            self._operator.move(self._side, percent, speed_percent)
        except Interrupted as error:
            self._say(str(error))
            self._operator.wait_until_ready()
            self._was_stopped = True
            return False
        return True

    def _ask(self, question: str) -> str:
        """The session must stay alive while the user thinks."""
        answer: Future[str] = Future()
        was_stopped, self._was_stopped = self._was_stopped, False

        def read() -> None:
            try:
                answer.set_result(self._ask_user(question, was_stopped))
            except BaseException as error:
                answer.set_exception(error)

        Thread(target=read, daemon=True).start()
        self._operator.keep((protocol.STOP,), lambda _: answer.done(), float("inf"))
        return "".join(answer.result().lower().split())
