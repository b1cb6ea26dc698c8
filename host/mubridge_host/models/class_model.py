"""Each class as a Gaussian in the tangent space: what one person's model can teach another's.

A feature vector is each band's tangent matrix, as pyRiemann lays out its upper triangle.
"""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from mubridge import electrodes
from mubridge.bundle import Bundle
from mubridge.decoders.tangent import inverse_root, spectral

CLASSES_FILE = "classes.npz"
# Imagery is most one-sided at first, which is also when a command is wanted.
EARLY_WINDOWS, LATE_WEIGHT = 6, 0.1
_SIDES = {"left": -1, "right": 1}


def to_vectors(tangents: np.ndarray) -> np.ndarray:
    """(..., bands, size, size) to (..., features). Inner products are kept."""
    rows, columns = np.triu_indices(tangents.shape[-1])
    upper = tangents[..., rows, columns] * np.where(rows == columns, 1, np.sqrt(2))
    return upper.reshape(*tangents.shape[:-3], -1)


def to_matrices(vectors: np.ndarray, size: int) -> np.ndarray:
    rows, columns = np.triu_indices(size)
    upper = vectors.reshape(*vectors.shape[:-1], -1, len(rows))
    matrices = np.zeros((*upper.shape[:-1], size, size))
    upper = upper / np.where(rows == columns, 1, np.sqrt(2))
    matrices[..., rows, columns] = matrices[..., columns, rows] = upper
    return matrices


def body_part(class_name: str) -> str | None:
    """`left hand` is left, and `both feet` is feet. `left foot` and `affected` are unknown."""
    words = set(re.split("[ _-]+", class_name)) - {"hand", "fist", "arm", "both"}
    return words.pop() if len(words) == 1 and words <= {*_SIDES, "feet"} else None


def side(class_name: str) -> int:
    """-1 for the left hand, 1 for the right, and otherwise 0."""
    return _SIDES.get(body_part(class_name) or "", 0)


def _feature_map(mixings: np.ndarray) -> np.ndarray:
    """The matrix that takes features of T to those of A T A', for each band's A."""
    size = mixings.shape[2]
    basis = to_matrices(np.eye(size * (size + 1) // 2), size)
    return np.asarray(block_diag(*(to_vectors(each @ basis @ each.T).T for each in mixings)))


def _onto(reference: np.ndarray, picks: Sequence[int]) -> np.ndarray:
    """From all channels whitened to the picked ones whitened. Its rows are orthonormal."""
    return inverse_root(reference[:, picks][:, :, picks]) @ spectral(reference, np.sqrt)[:, picks]


@dataclass(frozen=True, eq=False)
class ClassModel:
    classes: tuple[str, ...]  #: rest first
    channels: tuple[str, ...]  #: empty if the components are not electrodes
    reference: np.ndarray  #: (bands, size, size)
    means: np.ndarray  #: (classes, features)
    within: np.ndarray  #: (features, features): the covariance about those means

    @classmethod
    def measure(
        cls,
        classes: Sequence[str],
        channels: Sequence[str],
        reference: np.ndarray,
        features: np.ndarray,
        targets: np.ndarray,
        trials: np.ndarray,
    ) -> "ClassModel":
        """`trials` numbers each window's trial, in order."""
        position = np.arange(len(trials)) - np.searchsorted(trials, trials)
        weights = np.where((targets > 0) & (position >= EARLY_WINDOWS), LATE_WEIGHT, 1.0)
        members = weights * (targets == np.arange(len(classes))[:, None])
        means = members @ features / members.sum(axis=1, keepdims=True)
        residuals = features - means[targets]
        within = residuals.T @ residuals / len(residuals)
        return cls(tuple(classes), tuple(channels), reference, means, within)

    @classmethod
    def of(cls, bundle: Bundle) -> "ClassModel":
        with np.load(io.BytesIO(bundle.files[CLASSES_FILE]), allow_pickle=False) as stored:
            arrays = [stored[name].astype(float) for name in ("reference", "means", "within")]
        channels = bundle.model_channels if bundle.components == len(bundle.model_channels) else ()
        return cls(bundle.classes, channels, *arrays)

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, reference=self.reference, means=self.means, within=self.within.astype("f4"))
        return file.getvalue()

    @property
    def variance(self) -> float:
        return float(np.trace(self.within)) / len(self.within)

    def carried_to(self, channels: Sequence[str], reference: np.ndarray) -> "ClassModel":
        """This model in another montage's tangent space, through the channels that they share."""
        shared = electrodes.shared(channels, self.channels)
        here = _onto(self.reference, electrodes.pick(shared, self.channels, "the population"))
        there = _onto(reference, electrodes.pick(shared, channels, "the recording"))
        carry = _feature_map(there.swapaxes(1, 2) @ here)
        unknown = np.eye(len(carry)) - carry @ carry.T
        within = carry @ self.within @ carry.T + self.variance * unknown
        return ClassModel(self.classes, tuple(channels), reference, self.means @ carry.T, within)

    def symmetrised(self) -> "ClassModel":
        """The mean of this and its mirror image, if the channels and classes have one."""
        places = [electrodes.position(name) for name in self.channels]
        twins = [place and (-place[0], place[1]) for place in places]
        sides = list(map(side, self.classes))
        if not places or None in places or set(twins) != set(places) or sum(sides):
            return self
        if not all(map(body_part, self.classes[1:])) or sides.count(1) > 1:
            return self
        swap = np.eye(len(places))[[places.index(twin) for twin in twins]]
        flip = _feature_map(np.array([swap] * len(self.reference)))
        order = [sides.index(-own) if own else index for index, own in enumerate(sides)]
        return replace(
            self,
            reference=(self.reference + swap @ self.reference @ swap) / 2,
            means=(self.means + self.means[order] @ flip.T) / 2,
            within=(self.within + flip @ self.within @ flip.T) / 2,
        )
