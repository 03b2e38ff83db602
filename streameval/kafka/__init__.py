"""What any Kafka program needs: clients, reading, transactions, topics and rejected records."""
