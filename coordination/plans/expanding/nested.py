"""Lets expressions use the lists and objects in a JSON row, which print as their JSON text."""

import re
from typing import Any, Self, SupportsIndex

from coordination.plans.formats.json_rows import JsonText, Number, cell


class Fraction(float):
    """A number that prints as it was typed: 1.50 keeps its zero."""

    typed: str

    def __new__(cls, typed: str) -> Self:
        number = super().__new__(cls, typed)
        number.typed = typed
        return number

    def __str__(self) -> str:
        return self.typed


class Nested(JsonText):
    """A JSON text that acts as its value where Jinja goes past the sandbox: in a slice, `in` and `if`."""

    def __getitem__(self, key: SupportsIndex | slice) -> Any:
        return opened(self.value[key])  # type: ignore[index]

    def __contains__(self, item: object) -> bool:
        return item in self.members()

    def __bool__(self) -> bool:
        return bool(self.value)

    def members(self) -> list[Any] | dict[str, Any]:
        if isinstance(self.value, dict):
            return {name: opened(each) for name, each in self.value.items()}
        return list(map(opened, self.value))


def opened(value: Any) -> Any:
    """Returns a cell, or a value from within one, as an expression sees it."""
    if isinstance(value, JsonText):
        nested = Nested(value)
        nested.value = value.value
        return nested
    if isinstance(value, list | dict):
        return Nested.of(value)
    if isinstance(value, Number):
        return int(value) if re.fullmatch(r"0|-?[1-9][0-9]{0,99}", value) else Fraction(value)
    return cell(value) if value is None or isinstance(value, bool) else value
