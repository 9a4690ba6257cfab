"""The operator's settings for CI servers."""

from bot.environment import Environment


class CiSettings(Environment):
    pass
