"""Everything that speaks to Kafka: clients, the counter and aggregator loops, and the stored formats."""
