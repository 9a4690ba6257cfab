"""ci-triage: tells infrastructure faults from code failures on a pull request."""

__version__ = "0.1.0"
