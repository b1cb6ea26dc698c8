"""The guard decides whether a hop is fresh, clean EEG. BrainFlow reports almost no fault."""
