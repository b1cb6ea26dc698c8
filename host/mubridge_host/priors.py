"""Which population model a training starts from."""

import logging
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from mubridge import electrodes
from mubridge.bundle import Bundle, builtins
from mubridge.decoders.riemann import MOST_COMPONENTS, RiemannModel
from mubridge.errors import MubridgeError
from mubridge_host.bundles import BundleLike, open_bundle
from mubridge_host.dataset import Layout
from mubridge_host.models import AUTO, bundle_model
from mubridge_host.models.class_model import ClassModel, body_part
from mubridge_host.recording import Recording, seen_by, was_trained_on

NONE = "none"
FEWEST_SHARED = 2

PopulationLike: TypeAlias = BundleLike | None
log = logging.getLogger("mubridge")


@dataclass(frozen=True)
class Prior:
    name: str
    model: ClassModel
    recordings: list[dict[str, Any]]  #: the identity of all that it learnt from


def class_model(bundle: Bundle, name: str) -> ClassModel:
    if bundle.model != "riemann":
        raise MubridgeError(
            f"{name} holds the model {bundle.model}, which cannot be built on. Give one made by "
            "`mubridge population`, or by `mubridge train` with --model auto or riemann."
        )
    try:
        model = ClassModel.of(bundle)
        features = RiemannModel.of(bundle).bank.shape[0] * sum(range(bundle.components + 1))
        if (*model.means.shape, *model.within.shape) != (len(bundle.classes), *[features] * 3):
            raise ValueError("its class means do not fit its channels")
    except (KeyError, OSError, ValueError, zipfile.BadZipFile) as error:
        raise MubridgeError(f"{name} is corrupt: {error}. Copy it again.") from error
    return model


def choose_prior(
    population: PopulationLike, model: str, layout: Layout, opened: Sequence[Recording]
) -> Prior | None:
    """The one named, or an error. With none named, `auto` takes the shipped one that fits best."""
    if population is None:
        return _best_builtin(layout, opened) if model == AUTO else None
    if str(population).strip().lower() == NONE:
        return None
    if bundle_model(model) != "riemann":
        raise MubridgeError(f"{model} cannot use a --population. Use --model auto or riemann.")
    bundle = open_bundle(population)
    name = "The population" if isinstance(population, Bundle) else Path(population).name
    prior = _prior(bundle, name)
    if problem := _misfit(bundle, prior, layout) or _overlap(bundle, opened):
        raise MubridgeError(f"{name} {problem}. Give another --population, or none.")
    return prior


def _prior(bundle: Bundle, name: str) -> Prior:
    return Prior(name, class_model(bundle, name), seen_by(bundle))


def _misfit(bundle: Bundle, prior: Prior, layout: Layout) -> str | None:
    if bundle.band_hz != layout.band_hz:
        return "was trained on {:g}-{:g} Hz, which is another band".format(*bundle.band_hz)
    if max(len(layout.channels), len(bundle.model_channels)) > MOST_COMPONENTS:
        return f"helps only where both it and the new model have up to {MOST_COMPONENTS} channels"
    if len(electrodes.shared(layout.channels, prior.model.channels)) < FEWEST_SHARED:
        return (
            f"has the channels {', '.join(bundle.model_channels)}, and the recordings must share "
            f"{FEWEST_SHARED} of them"
        )
    return None


def _overlap(bundle: Bundle, opened: Sequence[Recording]) -> str | None:
    if seen := [recording.name for recording in opened if was_trained_on(bundle, recording)]:
        return f"was trained on {seen[0]}, so held-out scores with its help would be too good"
    return None


def _best_builtin(layout: Layout, opened: Sequence[Recording]) -> Prior | None:
    parts = {body_part(name) for name in layout.classes[1:]}

    def fit(bundle: Bundle) -> tuple[int, ...]:
        shared = len(electrodes.shared(layout.channels, bundle.channels))
        return len(parts & set(bundle.classes)), shared, -len(bundle.channels), -len(bundle.classes)

    shipped = {name: Bundle.load(name) for name in builtins()}
    for name in sorted(shipped, key=lambda name: fit(shipped[name]), reverse=True):
        prior = _prior(shipped[name], name)
        if _misfit(shipped[name], prior, layout):
            continue
        if problem := _overlap(shipped[name], opened):
            log.warning("%s %s. Training without it.", name, problem)
            return None
        return prior
    return None
