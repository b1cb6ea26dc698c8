"""The trainable models. Each is a scikit-learn classifier that can deploy itself to a bundle."""

from importlib import import_module
from typing import TYPE_CHECKING

from mubridge.errors import MubridgeError

if TYPE_CHECKING:
    from mubridge_host.models.estimator import WindowClassifier

# Imported by name, since EEGNet needs torch.
MODELS = {
    "csp-lda": ("csp_lda", "CspLda"),
    "eegnet": ("eegnet", "EegNet"),
    "shallow": ("shallow", "ShallowNet"),
    "ensemble": ("ensemble", "Ensemble"),
}


def make_estimator(model: str, seed: int, device: str | None) -> "WindowClassifier":
    if model not in MODELS:
        raise MubridgeError(f"There is no model {model}. The models are {', '.join(MODELS)}.")
    module, name = MODELS[model]
    estimator = getattr(import_module(f"{__name__}.{module}"), name)()
    offered = {"seed": seed, "device": device}
    return estimator.set_params(**{k: v for k, v in offered.items() if k in estimator.get_params()})
