"""The errors that people see. Their text is shown as it is, so it names the cause and the way out."""


class Refused(Exception):
    """The request is well formed, but the present state does not allow it.

    The text suits a page, the API and a terminal alike. A sentence that names command-line flags goes in
    `flags`, which only the command line adds.
    """

    exit_code = 1

    def __init__(self, *args: object, flags: str = "") -> None:
        super().__init__(*args)
        self.flags = flags

    def with_flags(self) -> str:
        """Returns the text for the command line."""
        return f"{self} {self.flags}" if self.flags else str(self)


class BadInput(Refused):
    """The request itself is wrong."""

    exit_code = 2


class NotFound(BadInput):
    """The request names a job, an order or an item that does not exist."""
