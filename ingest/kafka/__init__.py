"""Publishing to Kafka and consuming from it. No other package uses the Kafka client."""
