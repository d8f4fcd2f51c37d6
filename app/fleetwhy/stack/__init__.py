"""Kafka, PostgreSQL and the services as processes on loopback, without Docker: for trying out and for tests."""
