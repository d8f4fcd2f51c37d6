"""What every service needs to run on Kafka and PostgreSQL."""
