"""Lands one Kafka topic with the gate and with its peers. `docs/performance.md` has the method."""
