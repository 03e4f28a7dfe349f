"""The long-running process that consumes Kafka topics and lands them."""
