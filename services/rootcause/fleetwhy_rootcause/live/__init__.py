"""Rootcause on a stream of messages."""
