"""Shows that a release works on this computer, beside a running one and with no device."""

from dataclasses import asdict

import numpy as np

from mubridge import decoders
from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.front_end import FrontEnd
from mubridge.installer.manifest import Manifest
from mubridge.link import open_link
from mubridge.service.deployment import Deployment
from mubridge.timing import HOPS_PER_SECOND

STAND_IN = "builtin:hands-8"  #: for a station that was deployed with no bundle
# Of log-probabilities, which still differ where a decoder is certain. Another processor's int8
# kernels may round a step differently.
TOLERANCE = 0.3
_LEAST_PROBABILITY = 1e-6
_WINDOWS = 5
_QUIET_UV = 4.0


def answers(bundle: Bundle) -> list[list[float]]:
    """Its probabilities for a fixed noise, a second apart. The guard would turn that noise away."""
    front_end = FrontEnd(bundle.biquads.real, bundle.spatial.real, bundle.rate_hz, bundle.rate_hz)
    _, decode = decoders.start(bundle)
    hops = bundle.window_hops + _WINDOWS * HOPS_PER_SECOND
    # Unlike Generator's, RandomState's numbers are the same in every release of NumPy.
    noise = np.random.RandomState(0).randn(hops, bundle.hop_samples, len(bundle.channels))
    noise *= 2 * np.array(bundle.quiet_uv or _QUIET_UV)
    steps = [decode(front_end.step(raw)) for raw in noise]
    return [step or [0.0] * len(bundle.classes) for step in steps[::-HOPS_PER_SECOND][:_WINDOWS]]


def run(deployment: Deployment) -> list[str]:
    """Lines for the person who is installing it."""
    expected = Manifest.load(deployment.release).answers
    found = answers(deployment.bundle or Bundle.load(STAND_IN))
    difference = np.ptp(np.log(np.maximum([found, expected], _LEAST_PROBABILITY)), axis=0).max()
    if not difference <= TOLERANCE:
        raise MubridgeError(
            f"The decoder's log-probabilities differ by {difference:.2f} from those on the "
            "computer that made the archive. Make it again with the latest mubridge."
        )
    with open_link("virtual") as link:
        link.connect()
    if (deployment.settings.link_address or "").lower().startswith("ble"):
        import mubridge.wires.ble  # noqa: F401
    if station := deployment.station():
        station.try_out()
    shipped = asdict(deployment.shipped)
    own = [name for name, value in asdict(deployment.settings).items() if value != shipped[name]]
    kept = [f"This kit's own settings override the archive's {', '.join(own)}."] if own else []
    return ["The self-test passed.", *kept]
