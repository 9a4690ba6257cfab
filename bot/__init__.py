"""ci-triage: tells infrastructure faults from code failures on a pull request."""
