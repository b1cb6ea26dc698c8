"""Spatial covariances that stay usable on rank-deficient EEG."""

import numpy as np

from mubridge.errors import MubridgeError

_RANK_TOLERANCE = 1e-6  # of the largest variance


def class_covariances(
    windows: np.ndarray, targets: np.ndarray, shrinkage: float
) -> tuple[np.ndarray, np.ndarray]:
    """A basis (channels, rank) of the data's subspace, and each class's covariance in it.

    An average reference or a copied channel leaves directions with no variance. They are dropped,
    and the rest is shrunk towards the identity.
    """
    means = []
    for target in range(targets.max() + 1):
        chosen = windows[targets == target]
        products = chosen @ chosen.transpose(0, 2, 1)
        means.append(products.mean(axis=0, dtype=np.float64) / windows.shape[2])
    variances, directions = np.linalg.eigh(np.mean(means, axis=0))
    basis = directions[:, variances > _RANK_TOLERANCE * variances[-1]]
    rank = basis.shape[1]
    if not rank:
        raise MubridgeError("Every channel is flat. Check the recording.")
    reduced = basis.T @ np.array(means) @ basis
    level = np.trace(reduced, axis1=1, axis2=2)[:, None, None] / rank
    return basis, (1 - shrinkage) * reduced + shrinkage * level * np.eye(rank)


def whitener(windows: np.ndarray, targets: np.ndarray, shrinkage: float) -> np.ndarray:
    """(channels, channels): decorrelates the channels, and keeps each as like itself as it can."""
    basis, covariances = class_covariances(windows, targets, shrinkage)
    variances, directions = np.linalg.eigh(covariances.mean(axis=0))
    rotation = basis @ directions
    return rotation / np.sqrt(variances) @ rotation.T
