"""Prometheus metrics, health and readiness, for the server and for workers."""
