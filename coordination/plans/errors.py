"""What is wrong with a plan, and where."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from coordination.errors import BadInput

Location = tuple[str | int, ...]  # the keys and positions that lead to a value


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    cause: str

    def __str__(self) -> str:
        text = f"{self.file}:{self.line}: {self.cause}" if self.line else f"{self.file}: {self.cause}"
        return text.encode(errors="backslashreplace").decode().replace("\0", "\\0")


class PlanError(BadInput):
    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Mistake(ValueError):
    """A cause and its location in the plan, from code that knows no lines."""

    def __init__(self, cause: str, *location: str | int) -> None:
        super().__init__(cause)
        self.location = location


class BadLine(ValueError):
    """A cause and its line, from code that does not know which file it is reading."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


@contextmanager
def at(*location: str | int) -> Iterator[None]:
    """Turns any ValueError from within into a Mistake under this location."""
    try:
        yield
    except ValueError as error:
        raise Mistake(str(error), *location, *getattr(error, "location", ())) from None
