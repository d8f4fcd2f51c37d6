"""The stages, wired three times: `pipeline` for files, `server` for one process, and `service` for Kafka."""
