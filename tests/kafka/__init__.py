"""The monitor as its users run it, on real Kafka."""
