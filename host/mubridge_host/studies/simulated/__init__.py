"""Cohorts with known effects, so that each recipe can be tried and checked with no data."""
