"""The chair application: what an effort means now, and when the chair must stop."""
