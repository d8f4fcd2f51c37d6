"""Replays an incident's samples through other models. It runs in a process of its own, and knows no database."""
