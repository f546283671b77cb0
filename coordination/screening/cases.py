"""One output, with what it came from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Case:
    """Files that are not text are left out, so `outputs` may be empty."""

    outputs: Mapping[str, str]
    inputs: Mapping[str, str] = field(default_factory=dict)
    """Its `reads`, and the earlier version of each file that it changed."""
    variables: Mapping[str, Any] = field(default_factory=dict)
    task: str = ""
    unread: Sequence[str] = ()
    """The inputs that a model agent never managed to read."""

    @cached_property
    def output(self) -> str:
        return _joined(self.outputs.values())

    @cached_property
    def source(self) -> str:
        """The text that the output is held against: the input files or, without any, the row."""
        rows = [value for value in self.variables.values() if isinstance(value, dict)]
        cells = [str(cell) for row in rows for name, cell in row.items() if name != "_key"]
        return _joined(self.inputs.values() or cells)


def clean(text: str) -> str:
    """Returns a text without a byte-order mark, and with plain line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _joined(texts: Iterable[str]) -> str:
    return "\n\n".join(clean(text).strip() for text in texts)
