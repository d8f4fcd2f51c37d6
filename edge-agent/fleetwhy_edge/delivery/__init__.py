"""From the spool to the server or the broker."""
