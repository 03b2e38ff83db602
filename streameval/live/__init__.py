"""The running monitor: its counting processes, its sweeps, its health, and HTTP."""
