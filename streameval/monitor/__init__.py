"""The live monitor: counters write deltas, and one aggregator adds them up, stores them and publishes results."""
