"""The operator's settings, and where they come from."""
