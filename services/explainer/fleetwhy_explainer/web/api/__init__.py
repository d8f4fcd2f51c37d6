"""The REST routes under /api/v1, for programs and for the forms of the pages."""
