"""What a deployed kit runs, with nobody at a terminal. docs/deploying.md describes it."""

STATION_PORT = 8750
