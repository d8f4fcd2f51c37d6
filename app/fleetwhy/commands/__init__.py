"""What each command does. `fleetwhy.cli` loads only the module that it needs."""
