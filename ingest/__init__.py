"""Getting observations in: the watcher, Kafka, and importers."""
