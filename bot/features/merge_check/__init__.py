"""The bot's own check."""
