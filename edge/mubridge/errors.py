"""The one exception that users are meant to see."""


class MubridgeError(Exception):
    """Bad input or a missing device. The message names the cause and the remedy."""
