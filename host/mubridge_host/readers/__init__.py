"""Readers of recordings, by format."""
