"""Who is admitted: a screen by the token, the therapist by the PIN, one wearer at a time."""

import hashlib
import hmac
import json
import math
import secrets
import time
import unicodedata
from pathlib import Path

from mubridge.atomic import atomic_write
from mubridge.errors import MubridgeError

FORMAT_VERSION = 1
PIN_DIGITS = range(4, 13)
FREE_TRIES = 5
LOCKOUT_SECONDS = 60


class Access:
    def __init__(self, path: Path, new_token: bool = False, forget_pin: bool = False) -> None:
        self._path = path
        self._wrong_tries, self._locked_until = 0, 0.0
        self.token = self._pin = self.wearer = ""
        try:
            if path.exists():
                self._load()
        except (ValueError, LookupError, TypeError) as error:
            if not (new_token and forget_pin):
                raise MubridgeError(
                    f"{path} is damaged. Start once with --new-token --forget-pin."
                ) from error
        if new_token or forget_pin or not self.token:
            self.token = secrets.token_hex(16) if new_token or not self.token else self.token
            self._save("" if forget_pin else self._pin, self.wearer)

    def _load(self) -> None:
        stored = json.loads(self._path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise MubridgeError(f"{self._path} is from a later mubridge. Upgrade this one.")
        self.token, self._pin, self.wearer = (str(stored[k]) for k in ("token", "pin", "wearer"))

    def _save(self, pin: str, wearer: str) -> None:
        stored = {"format": FORMAT_VERSION, "token": self.token, "pin": pin, "wearer": wearer}
        with atomic_write(self._path, "w") as file:
            json.dump(stored, file)
        self._pin, self.wearer = pin, wearer

    def set_wearer(self, person_id: str) -> None:
        if person_id != self.wearer:
            self._save(self._pin, person_id)

    def admits(self, token: str) -> bool:
        return token.isascii() and hmac.compare_digest(token, self.token)

    @property
    def has_pin(self) -> bool:
        return bool(self._pin)

    def set_pin(self, pin: str, again: str) -> None:
        pin = _digits(pin)
        if not pin.isdecimal() or len(pin) not in PIN_DIGITS:
            raise MubridgeError(f"A PIN is {PIN_DIGITS[0]} to {PIN_DIGITS[-1]} digits.")
        if pin != _digits(again):
            raise MubridgeError("The two PINs differ. Type them again.")
        self._save(_hashed(pin, secrets.token_hex(16)), self.wearer)

    def check_pin(self, pin: str) -> None:
        if (wait_s := self._locked_until - time.monotonic()) > 0:
            raise MubridgeError(f"Too many wrong PINs. Wait {math.ceil(wait_s)} seconds.")
        if not hmac.compare_digest(_hashed(_digits(pin), self._pin.partition(":")[0]), self._pin):
            self._wrong_tries += 1
            if self._wrong_tries >= FREE_TRIES:
                self._locked_until = time.monotonic() + LOCKOUT_SECONDS
            raise MubridgeError("That is not the therapist's PIN.")
        self._wrong_tries = 0


def _digits(typed: str) -> str:
    """The same from any script's keyboard."""
    return "".join(str(unicodedata.decimal(letter, letter)) for letter in "".join(typed.split()))


def _hashed(pin: str, salt: str) -> str:
    digest = hashlib.scrypt(pin.encode(), salt=salt.encode(), n=2**14, r=8, p=1)
    return f"{salt}:{digest.hex()}"
