"""Windows in, incidents and patterns out."""
