"""The services' state in SQL: SQLAlchemy Core, the same on SQLite and PostgreSQL."""
