"""Which confounds can reach a bundle, going by its band, channels and window."""

from dataclasses import dataclass

from mubridge import electrodes
from mubridge.bundle import Bundle
from mubridge_host.audit.features import early_times_s, is_frontal

SLOW_BELOW_HZ = 7.0
MUSCLE_FROM_HZ = 20.0


@dataclass(frozen=True)
class Exposure:
    exposed: bool
    why: str  #: a clause about the decoder
    #: The bundle gave up a default's protection, so it is flagged until the trials clear it.
    by_choice: bool = False


def exposures(bundle: Bundle, frontal_recorded: bool) -> dict[str, Exposure]:
    low_hz, high_hz = bundle.band_hz
    starts = f"its band starts at {low_hz:g} Hz"
    broadband = low_hz < SLOW_BELOW_HZ

    if own := [name for name in bundle.channels if is_frontal(name)]:
        names = ", ".join(own[:4]) + f" and {len(own) - 4} more" * (len(own) > 4)
        # Cleaning lessens the eyes, but also carries whatever it misses into every channel.
        user = "it uses" if set(own) & set(bundle.model_channels) else "its cleaning reads"
        frontal = Exposure(True, f"{user} {names}", by_choice=True)
    elif not all(map(electrodes.position, bundle.channels)):
        frontal = Exposure(True, "not all of its channels have electrode names")
    elif broadband and frontal_recorded:
        frontal = Exposure(True, f"{starts}, and gaze spreads over the scalp", by_choice=True)
    else:
        frontal = Exposure(False, "it uses no frontal channel")

    in_band = {}
    if broadband:
        onset = Exposure(True, f"{starts}, which lets in the response to the cue", by_choice=True)
    elif len(early_times_s(bundle)):
        # That response is mostly slow, so only what passes the band can count against it.
        onset = Exposure(False, starts)
        in_band["early_in_band"] = Exposure(True, "its scored window reaches back that far")
    else:
        onset = Exposure(False, f"{starts}, and its scored window starts later")

    return {
        "frontal": frontal,
        "slow_waves": Exposure(broadband, starts, by_choice=broadband),
        "first_half_second": onset,
        **in_band,
        "muscle": Exposure(
            high_hz > MUSCLE_FROM_HZ,
            f"its band ends at {high_hz:g} Hz, and muscle reaches down to {MUSCLE_FROM_HZ:g} Hz",
        ),
    }
