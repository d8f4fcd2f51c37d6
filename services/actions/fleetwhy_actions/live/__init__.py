"""Actions on a stream of messages."""
