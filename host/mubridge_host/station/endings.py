"""Why a session ended, as the records and the screen say it."""

REPETITIONS_DONE = "Today's repetitions are done."
MINUTES_DONE = "Today's minutes are done."
ALL_DONE = "All of the trials are done."
COURSE_DONE = "You reached the finish."
RIDE_TOO_LONG = "The session ended after eight hours. Start another to go on."
ENOUGH = "The kit had enough trials."
CHECK_PASSED = "The short check was enough."
FINISHED_EARLY = "You finished early."
IDLE = "The session ended after half an hour of waiting."
STATION_STOPPED = "The session ended because the station was stopped."
DISK_FULL = "The session ended because the kit's storage is full. All that came before is kept."
INTERRUPTED = "The session was cut short: the kit lost power, or its program was stopped."

#: These come only once the hand has been opened.
COMPLETE = (REPETITIONS_DONE, MINUTES_DONE, ALL_DONE)
RELEASE = "If the hand is still closed, hold the exoskeleton's release button."
