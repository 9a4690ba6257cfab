"""The commands that people type in comments."""
