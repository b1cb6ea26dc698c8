"""What the station keeps on the disk. docs/station-files.md specifies it."""
