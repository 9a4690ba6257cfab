"""Trouble that needs a maintainer."""
