"""The generator as a service: jobs from the database, each in a process of its own."""
