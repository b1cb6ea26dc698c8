"""The home rehab kit's screens. docs/station.md is its manual."""
