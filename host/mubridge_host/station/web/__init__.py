"""The web process: pages, forms, and the live line to each screen."""
