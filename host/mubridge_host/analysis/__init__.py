"""Offline analysis of people's responses to movement. docs/analyzing.md describes it."""
