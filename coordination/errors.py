"""The errors that people see. Their text is shown as it is, so it names the cause and the way out."""


class Refused(Exception):
    """The request is well formed, but the present state does not allow it."""

    exit_code = 1


class BadInput(Refused):
    """The request itself is wrong."""

    exit_code = 2


class NotFound(BadInput):
    """The request names a job, an order or an item that does not exist."""
