"""A cross-validated ridge classifier whose permutation test is one matrix product."""

import numpy as np

FOLDS = 15
PERMUTATIONS = 1999
_RIDGE = 0.5  # of a trial's mean energy
_SHRINKAGE = 0.2  # of the mean channel variance
_CLIP = 8.0  # median deviations: one loose lead must not hide what the other trials show


def cross_validate(features: np.ndarray, labels: np.ndarray) -> tuple[int, float]:
    """(trials correct, p-value) for (trials, steps, channels) features, NaN where missing.

    `labels` count from 0.
    """
    weights = _held_out_weights(features)
    shuffled = np.random.default_rng(0).permuted(np.tile(labels, (PERMUTATIONS, 1)), axis=1)
    orders = np.vstack([labels, shuffled])
    # The intercept is each class's share of all trials. A fold's own share is lowest for the
    # class that it holds out, which is what drags leave-one-out below chance.
    scores = [(orders == c) @ weights.T + np.mean(labels == c) for c in range(labels.max() + 1)]
    correct = (np.argmax(scores, axis=0) == orders).sum(axis=1)
    return int(correct[0]), float(np.mean(correct >= correct[0]))


def _held_out_weights(features: np.ndarray) -> np.ndarray:
    """W such that `W @ targets` predicts each trial from the other folds alone.

    Neither the folds nor the scaling depend on labels, so one W serves every permutation.
    """
    count = len(features)
    weights = np.zeros((count, count))
    for fold in range(min(FOLDS, count)):
        test = np.arange(count) % FOLDS == fold
        rows = _whiten(features, ~test).reshape(count, -1)
        kernel = rows @ rows[~test].T
        own = kernel[~test]
        own[np.diag_indices_from(own)] += _RIDGE * own.diagonal().mean() + 1e-12
        weights[np.ix_(test, ~test)] = np.linalg.solve(own, kernel[test].T).T
    return weights


def _whiten(features: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Centred and decorrelated, going by the `train` trials.

    Neighbouring electrodes share most of their signal, and gaze lies in their differences.
    """
    channels = features.shape[2]
    centred = features - _median(features[train])
    spread = _median(np.abs(centred[train]).reshape(-1, channels))
    scaled = np.nan_to_num(centred / np.where(spread > 0, spread, np.nan)).clip(-_CLIP, _CLIP)
    scaled -= scaled[train].mean(axis=0)
    samples = scaled[train].reshape(-1, channels)
    variances, axes = np.linalg.eigh(samples.T @ samples)
    return scaled @ (axes / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-12))


def _median(values: np.ndarray) -> np.ndarray:
    """Down the first axis, without the NaNs. `np.nanmedian` is far slower here, and warns."""
    middle = np.count_nonzero(~np.isnan(values), axis=0, keepdims=True) // 2
    return np.take_along_axis(np.sort(values, axis=0), middle, axis=0)[0]
