import tests  # noqa: F401 (it keeps the developer's own receivers from the servers that are started here)
