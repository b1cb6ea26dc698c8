"""Cleaning of (channels, samples) microvolt arrays. For each matrix M, `M @ samples` is clean."""
