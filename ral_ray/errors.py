"""The error whose message is written for the user."""


class UserError(Exception):
    """A problem with the config, the data or the machine. Shown as one line, and never retried."""
