"""One module for each of the runtime's commands."""
