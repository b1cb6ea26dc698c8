"""EEGNet with its published last layer, which knows when in a trial each thing happened."""

from torch import Tensor, nn
from torch.nn import functional

from mubridge_host.models.eegnet_network import EegNetNetwork
from mubridge_host.models.network import MAPS

_POOLED_HOPS = 4


class CueLockedNetwork(EegNetNetwork):
    """The streaming form's mean over time hides an evoked potential. This one cannot stream."""

    def __init__(
        self, channels: int, samples: int, classes: int, hop_samples: int, dropout: float
    ) -> None:
        super().__init__(channels, classes, hop_samples, dropout)
        self.dense = nn.Linear(MAPS * (samples // hop_samples // _POOLED_HOPS), classes)

    def forward(self, windows: Tensor) -> Tensor:
        # What the two convolutions take off the ends.
        margin = (self.span_hops - 1) * self.hop_samples // 2
        return super().forward(functional.pad(windows, (margin, margin)))

    def _summary(self, maps: Tensor) -> Tensor:
        return functional.avg_pool1d(maps, _POOLED_HOPS).flatten(1)
