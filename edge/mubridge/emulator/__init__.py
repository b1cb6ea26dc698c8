"""Stand-ins for the hardware and the person, for the demo, the benchmark and tests."""
