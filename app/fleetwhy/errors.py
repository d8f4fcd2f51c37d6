"""The error that is not the user's to fix."""


class ServerError(Exception):
    """A server cannot be reached, or cannot do its work. The message is complete as it stands."""
