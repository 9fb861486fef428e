"""The simulated model (`sim:`), for tests, benchmarks and runs without a key."""
