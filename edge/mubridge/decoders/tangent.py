"""Functions of symmetric matrices, shaped (..., size, size)."""

from collections.abc import Callable

import numpy as np


def spectral(matrices: np.ndarray, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """V f(L) V', for each matrix V L V'."""
    values, vectors = np.linalg.eigh(matrices)
    return vectors * function(values)[..., None, :] @ vectors.swapaxes(-1, -2)


def inverse_root(matrices: np.ndarray) -> np.ndarray:
    return spectral(matrices, lambda values: values**-0.5)
