"""The process that reads the board and drives the exoskeleton during one activity."""
