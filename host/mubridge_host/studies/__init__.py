"""The three studies' recipes. docs/studies.md describes them."""

#: Each module has a TITLE, the trials that it WANTED, a simulated DESIGN, and `run`.
RECIPES = {"navigation": "navigation", "ica-wavelet": "ica_wavelet", "exoskeleton": "exoskeleton"}
