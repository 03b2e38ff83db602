"""Real servers for tests and benchmarks. All of them listen on loopback only."""
