"""The trainable models. Each is a scikit-learn classifier that can deploy itself to a bundle."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mubridge.errors import MubridgeError

if TYPE_CHECKING:
    from mubridge_host.models.estimator import WindowClassifier

# Imported by name, since the networks need torch.
MODELS = {
    "csp-lda": ("csp_lda", "CspLda"),
    "csp-svm": ("csp_svm", "CspSvm"),
    "riemann": ("riemann", "Riemann"),
    "eegnet": ("eegnet", "EegNet"),
    "shallow": ("shallow", "ShallowNet"),
    "ensemble": ("ensemble", "Ensemble"),
}
AUTO = "auto"  #: `riemann`, with what it assumes weighed by validation
MODEL_NAMES = (AUTO, *MODELS)


def bundle_model(model: str) -> str:
    if model not in MODEL_NAMES:
        raise MubridgeError(f"There is no model {model}. The models are {', '.join(MODEL_NAMES)}.")
    return "riemann" if model == AUTO else model


def estimator_class(model: str) -> "type[WindowClassifier]":
    module, name = MODELS[bundle_model(model)]
    return getattr(import_module(f"{__name__}.{module}"), name)


def make_estimator(model: str, **offered: Any) -> "WindowClassifier":
    """It takes those of the offered parameters that it has."""
    estimator = estimator_class(model)()
    offered["validate"] = model == AUTO
    return estimator.set_params(**{k: v for k, v in offered.items() if k in estimator.get_params()})
