"""The errors that people see. Their text is shown as it is, so it names the cause and the way out."""


class Refused(Exception):
    """The request is well formed, but the present state does not allow it.

    The text suits a page, the API and a terminal alike. A sentence that names a command or an option goes in
    `cli_hint`, which only the command line adds.
    """

    exit_code = 1

    def __init__(self, *args: object, cli_hint: str = "") -> None:
        super().__init__(*args)
        self.cli_hint = cli_hint

    def with_cli_hint(self) -> str:
        """Returns the text for the command line."""
        return f"{self} {self.cli_hint}" if self.cli_hint else str(self)


class BadInput(Refused):
    """The request itself is wrong."""

    exit_code = 2


class NotFound(BadInput):
    """The request names a job, an order or an item that does not exist."""
