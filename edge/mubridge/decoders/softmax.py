"""Scores to probabilities, in plain Python: for a handful of classes it is faster than NumPy."""

from math import exp


def softmax(scores: list[float], scale: float = 1.0) -> list[float]:
    top = max(scores)
    weights = [exp(scale * (score - top)) for score in scores]
    total = sum(weights)
    return [weight / total for weight in weights]
