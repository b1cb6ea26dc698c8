"""A few dozen trials say little, so a person's class means are drawn towards what is expected.

Each movement's shift from rest has two parts: what all movements share, and its contrast with the
others. The shared part is the easier to measure, and it also foretells the contrast: a hand's
imagery changes the opposite hemisphere the more.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve
from scipy.special import log_softmax, softmax

from mubridge import electrodes
from mubridge_host.models.class_model import ClassModel, body_part, side, to_vectors

# What each expectation is worth, in trials of the person's own.
POPULATION_SHARED_TRIALS = 60
POPULATION_CONTRAST_TRIALS = 30
HEMISPHERE_TRIALS = 15
POPULATION_COVARIANCE_TRIALS = 55
WELL_MEASURED_TRIALS = 60  #: what a population's own means are worth, since people differ
INNER_FOLDS = 5
_LEAST_SPREAD = 0.3  # a faint shift must not be magnified into confidence


@dataclass(frozen=True)
class Trust:
    """Which expectations to use."""

    shared: bool
    contrast: bool


FULL_TRUST = Trust(True, True)
#: Each choice's weight before the person's trials are seen.
CHOICES = {FULL_TRUST: 0.9, Trust(True, False): 0.05, Trust(False, False): 0.05}


def _split(shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    shared = shifts.mean(axis=0)
    return shared, shifts - shared


def _population_shifts(own: ClassModel, population: ClassModel) -> tuple[np.ndarray, bool]:
    """Its shift for each of the person's movements, and whether it knows them all."""
    shifts = population.means[1:] - population.means[0]
    known = {body_part(n) or n: s for n, s in zip(population.classes[1:], shifts, strict=True)}
    names = [body_part(name) or name for name in own.classes[1:]]
    expected = np.array([known.get(name, shifts.mean(axis=0)) for name in names])
    return expected, set(names) <= set(known)


def _hemisphere_contrasts(own: ClassModel, shifts: np.ndarray) -> np.ndarray | None:
    sides = np.array([side(name) for name in own.classes[1:]])
    places = [electrodes.position(name) for name in own.channels]
    if not {-1, 1} <= set(sides) or not any(places):
        return None
    rightward = np.array([np.sign(place[0]) if place else 0 for place in places])
    pairs = np.broadcast_to((rightward[:, None] + rightward) / 2, own.reference.shape)
    leaning = to_vectors(pairs) / to_vectors(np.ones_like(pairs))
    hands = shifts[sides != 0].mean(axis=0) * (1 - sides[:, None] * leaning / 2)
    return _split(np.where(sides[:, None], hands, shifts))[1]


def expected_shifts(
    own: ClassModel, trials: float, population: ClassModel | None = None, trust: Trust = FULL_TRUST
) -> np.ndarray:
    """(movements, features): each movement's mean less that of rest. `trials` counts them all."""
    shifts = own.means[1:] - own.means[0]
    shared, contrasts = _split(shifts)
    guesses, worths = [contrasts], [trials / len(shifts)]
    if population:
        theirs, knows_all = _population_shifts(own, population)
        if trust.shared:
            worth = [trials, POPULATION_SHARED_TRIALS]
            shared = np.average([shared, _split(theirs)[0]], 0, worth)
        if trust.contrast and knows_all:
            guesses.append(_split(theirs)[1])
            worths.append(POPULATION_CONTRAST_TRIALS)
    if trust.contrast and (hemisphere := _hemisphere_contrasts(own, shifts)) is not None:
        guesses.append(hemisphere)
        worths.append(HEMISPHERE_TRIALS)
    if len(guesses) == 1:  # with nothing else to go on, most of a measured contrast is noise
        guesses.append(0 * contrasts)
        worths.append(HEMISPHERE_TRIALS)
    return shared + np.average(guesses, 0, worths)


def pooled_covariance(own: ClassModel, trials: float, population: ClassModel | None) -> ClassModel:
    if not population:
        return own
    worth = [trials, POPULATION_COVARIANCE_TRIALS]
    return replace(own, within=np.average([own.within, population.within], 0, worth))


def discriminant(model: ClassModel, shifts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """LDA's (classes, features) weights for these shifts, and biases that suit the model's means.

    The covariance is shrunk half-way to a sphere. Rest scores zero, and the movements' mean score
    has a standard deviation of 1 within a class, so that a threshold means the same for everybody.
    """
    ridge = max(model.variance, 1e-6) * np.eye(len(model.within))
    weights = solve(model.within + ridge, shifts.T, assume_a="pos").T
    spread = np.sqrt(weights.mean(axis=0) @ model.within @ weights.mean(axis=0))
    weights /= max(spread, _LEAST_SPREAD)
    shared, contrasts = _split(weights)
    moving = model.means[1:].mean(axis=0)
    bias = -shared @ (model.means[0] + moving) / 2
    bias -= np.einsum("kf,kf->k", contrasts, model.means[1:] + moving) / 2
    return np.vstack([0 * shared, weights]), np.r_[0, bias]


def weigh_choices(
    own: ClassModel,
    features: np.ndarray,
    targets: np.ndarray,
    numbers: np.ndarray,
    population: ClassModel | None,
) -> dict[Trust, float]:
    """Each choice's weight, after how well it predicts trials that it was not fitted on.

    `numbers` gives each window's trial.
    """
    folds = np.empty(len(targets), int)
    for target in range(len(own.classes)):
        distinct, rank = np.unique(numbers[targets == target], return_inverse=True)
        if len(distinct) < 2:
            return CHOICES
        folds[targets == target] = rank * INNER_FOLDS // len(distinct)
    evidence = np.log(list(CHOICES.values()))
    share_of_trial = 1 / np.bincount(numbers)[numbers]
    for fold in np.unique(folds):
        out = folds == fold
        inner = ClassModel.measure(
            own.classes, own.channels, own.reference, features[~out], targets[~out], numbers[~out]
        )
        kept = len(np.unique(numbers[~out & (targets > 0)]))
        pooled = pooled_covariance(inner, kept, population)
        for index, trust in enumerate(CHOICES):
            weights, bias = discriminant(pooled, expected_shifts(inner, kept, population, trust))
            logs = log_softmax(features[out] @ weights.T + bias, axis=1)
            evidence[index] += share_of_trial[out] @ logs[np.arange(len(logs)), targets[out]]
    return dict(zip(CHOICES, softmax(evidence).tolist(), strict=True))
