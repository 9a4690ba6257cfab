"""What `ci-triage demo` plays. Each module has a `play(narrator)` that scripts people and CI, never the bot."""
