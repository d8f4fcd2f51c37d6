"""The one error that is the user's to fix."""


class InputError(Exception):
    """Bad input. The message is complete as it stands: it names the file, row, column and cause."""
