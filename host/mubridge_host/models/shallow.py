"""ShallowConvNet as a scikit-learn classifier."""

from mubridge_host.models.network_classifier import NetworkClassifier
from mubridge_host.models.shallow_network import ShallowNetwork


class ShallowNet(NetworkClassifier):
    """Learns log band power, and so cannot see the sign of a slow wave."""

    architectures = (ShallowNetwork,)
