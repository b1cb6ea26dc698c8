"""EEGNet as a scikit-learn classifier."""

from mubridge_host.models.eegnet_network import EegNetNetwork
from mubridge_host.models.network_classifier import NetworkClassifier


class EegNet(NetworkClassifier):
    """Learns rhythms, and also slow evoked waves when `band_hz` starts below 7 Hz."""

    architectures = (EegNetNetwork,)
