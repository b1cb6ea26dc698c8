"""The parts of the table that `tools/speed.py` prints."""
