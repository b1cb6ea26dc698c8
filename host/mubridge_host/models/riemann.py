"""Filter-bank tangent-space LDA (Barachant et al., 2012), alone or with a population's help."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mubridge.decoders.riemann import MOST_COMPONENTS, RIEMANN_FILE, RiemannModel, loading
from mubridge.decoders.tangent import inverse_root, spectral
from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge.timing import hops
from mubridge_host.models import blending, filter_bank
from mubridge_host.models.class_model import CLASSES_FILE, ClassModel, to_matrices, to_vectors
from mubridge_host.models.covariance import class_covariances
from mubridge_host.models.csp_lda import csp_filters
from mubridge_host.models.estimator import Progress, WindowClassifier
from mubridge_host.windows import BAND_HZ, RATE_HZ

#: The seconds of a session that the trained reference is worth, and how far power may drift.
PERSONAL = (15.0, 100.0)
POPULATION = (0.0, 1000.0)
_MEAN_WINDOWS = 200
_MOST_MEAN_STEPS, _MEAN_TOLERANCE = 50, 1e-8


def _tangents(covariances: np.ndarray, reference: np.ndarray) -> np.ndarray:
    whitener = inverse_root(reference)
    return spectral(whitener @ covariances @ whitener, np.log)


def centre(covariances: np.ndarray) -> np.ndarray:
    """The Riemannian mean, (bands, size, size), of (windows, bands, size, size).

    It is where their tangents sum to zero. Barzilai-Borwein steps find that in a third of the
    passes that pyRiemann takes, and importing pyRiemann imports torch.
    """
    if not np.trace(covariances.mean(axis=0), axis1=1, axis2=2).all():
        raise MubridgeError("Every channel is flat. Check the recording.")
    sample = covariances[:: max(1, len(covariances) // _MEAN_WINDOWS)]
    sample = sample + loading(np.median(sample, axis=0))
    mean, step = sample.mean(axis=0), 1.0
    pull = _tangents(sample, mean).mean(axis=0)
    for _ in range(_MOST_MEAN_STEPS):
        if np.linalg.norm(pull) < _MEAN_TOLERANCE:
            break
        root = spectral(mean, np.sqrt)
        mean = root @ spectral(step * pull, np.exp) @ root
        earlier, pull = pull, _tangents(sample, mean).mean(axis=0)
        curvature = np.vdot(earlier, earlier - pull) / np.vdot(earlier, earlier) / step
        step = 1 / max(curvature, 1.0)
    return mean


def tangent_features(covariances: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return to_vectors(_tangents(covariances + loading(reference), reference))


def deployed_files(
    model: ClassModel,
    shifts: np.ndarray,
    bank: np.ndarray,
    recentring: tuple[float, float],
    rest_score: float | None = None,
) -> dict[str, bytes]:
    """A bundle's members, for the classifier that expects these shifts from rest.

    Given a `rest_score`, the biases put rest there.
    """
    weights, bias = blending.discriminant(model, shifts)
    movement = weights[1:].mean(axis=0)
    measured = float(movement @ model.means[0] + bias[1:].mean())
    rest_score = measured if rest_score is None else rest_score
    bias[1:] += rest_score - measured
    decoder = RiemannModel(
        bank,
        model.reference,
        to_matrices(weights, model.reference.shape[1]),
        bias,
        rest_score,
        *recentring,
    )
    means = model.means[0] + np.vstack([0 * movement, shifts])
    means += model.means.mean(axis=0) - means.mean(axis=0)
    teaching = ClassModel(model.classes, model.channels, model.reference, means, model.within)
    return {RIEMANN_FILE: decoder.to_bytes(), CLASSES_FILE: teaching.to_bytes()}


class Riemann(WindowClassifier):
    """The first class is taken for rest.

    `channels` and `class_names` let it use what is known of hands and hemispheres, and a
    `population`. With `validate`, it weighs that knowledge by cross-validation inside the fit.
    """

    window_hops = hops(2.2) + filter_bank.TAP_HOPS

    def __init__(
        self,
        rate_hz: int = RATE_HZ,
        band_hz: tuple[float, float] = BAND_HZ,
        channels: Sequence[str] = (),
        class_names: Sequence[str] = (),
        population: ClassModel | None = None,
        validate: bool = False,
    ) -> None:
        self.rate_hz = rate_hz
        self.band_hz = band_hz
        self.channels = channels
        self.class_names = class_names
        self.population = population
        self.validate = validate

    def _fit(self, windows: np.ndarray, targets: np.ndarray, progress: Progress) -> None:
        self.bank_ = filter_bank.design(self.band_hz, self.rate_hz)
        if windows.shape[2] < (shortest := 2 * self.bank_.shape[1]):
            raise MubridgeError(
                f"The Riemannian model needs windows of {shortest} samples or more."
            )
        self.filters_, channels = np.eye(windows.shape[1]), self.channels
        if len(self.filters_) > MOST_COMPONENTS:  # each step's cost grows with the cube
            basis, by_class = class_covariances(windows, targets, shrinkage=0.01)
            per_end = max(1, MOST_COMPONENTS // max(2, (len(by_class) - 1) ** 2))
            self.filters_, channels = basis @ csp_filters(by_class, per_end), ()
            self.filters_ = self.filters_[:, :MOST_COMPONENTS]
        covariances = self._covariances(windows)
        reference = centre(covariances)
        features = tangent_features(covariances, reference)
        names = self.class_names or [""] * len(self.classes_)
        own = ClassModel.measure(names, channels, reference, features, targets, self.trials_)
        population = None
        if self.population and channels:
            population = self.population.carried_to(channels, reference)
        trials = len(np.unique(self.trials_[targets > 0]))
        self.trust_ = {blending.FULL_TRUST: 1.0}
        if self.validate:
            self.trust_ = blending.weigh_choices(own, features, targets, self.trials_, population)
        each = [blending.expected_shifts(own, trials, population, trust) for trust in self.trust_]
        self.shifts_ = np.average(each, 0, list(self.trust_.values()))
        self.model_ = blending.pooled_covariance(own, trials, population)
        progress(1)

    def _covariances(self, windows: np.ndarray) -> np.ndarray:
        components = self.filters_.T.astype(np.result_type(windows, np.float32)) @ windows
        return filter_bank.band_covariances(components, self.bank_)

    def _scores(self, windows: np.ndarray) -> np.ndarray:
        weights, bias = blending.discriminant(self.model_, self.shifts_)
        features = tangent_features(self._covariances(windows), self.model_.reference)
        return features @ weights.T + bias

    def choices(self) -> dict[str, Any]:
        trust = self.trust_.items()
        parts = ("shared", "contrast")
        return {"trust": {part: sum(w for t, w in trust if getattr(t, part)) for part in parts}}

    def deploy(self) -> tuple[FixedPoint, dict[str, bytes]]:
        files = deployed_files(self.model_, self.shifts_, self.bank_, PERSONAL)
        return FixedPoint.quantise(self.filters_), files
