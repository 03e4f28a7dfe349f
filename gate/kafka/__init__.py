"""The worker's dealings with Kafka: reading batches, and feeding the dead-letter and change-log topics."""
