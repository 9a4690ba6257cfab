"""Hosting platforms that keep no files."""

import os

# By a variable that the platform sets.
DISKLESS = {"DYNO": "Heroku", "GAE_ENV": "App Engine", "GAE_INSTANCE": "App Engine", "K_SERVICE": "Cloud Run"}


def diskless_platform() -> str | None:
    return next((platform for variable, platform in DISKLESS.items() if os.environ.get(variable)), None)
