"""The wheelchair's activities."""
