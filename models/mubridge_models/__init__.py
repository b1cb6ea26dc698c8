"""Pretrained bundles, each with a card beside it. `builtin:NAME` finds them."""
