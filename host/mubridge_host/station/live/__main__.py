import signal
import sys

from mubridge.errors import MubridgeError
from mubridge_host.station.live.screen import Screen
from mubridge_host.station.live.work import do
from mubridge_host.station.messages import Mailbox, Outcome


def main() -> None:
    # These reach the station too, which ends the session in good order.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # The longest that the recorder's thread may keep the loop waiting.
    sys.setswitchinterval(0.0005)
    mailbox = Mailbox.of_parent()
    if not (opening := mailbox.take(wait=True)):
        return
    job, reserve = opening
    try:
        outcome = do(job, reserve, Screen(mailbox))
    except (MubridgeError, OSError) as error:
        outcome = Outcome(error=str(error))
    except ModuleNotFoundError as error:
        outcome = Outcome(error=f"These settings need {error.name}, which is not installed.")
    mailbox.post(outcome, wait=True)


if __name__ == "__main__":
    main()
