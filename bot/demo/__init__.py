"""The demo, and the local GitHub that it shares with the tests and benchmarks."""
