"""Open issues that name a failure."""
