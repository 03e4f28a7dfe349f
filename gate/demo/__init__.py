"""`driftgate demo`: real serializers, a real registry and the real worker, on librdkafka's test broker."""
