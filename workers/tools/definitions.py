"""Defines a tool, its parameters and their types."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from coordination.errors import BadInput


@dataclass(frozen=True)
class Kind:
    """A type of value. On the command line a string is given as it is, and anything else as JSON."""

    name: str
    schema: Mapping[str, Any]
    fits: Callable[[Any], bool]


def _is_text(value: Any) -> bool:
    # Neither a NUL nor half a surrogate pair can be stored, and JSON can carry both.
    return isinstance(value, str) and "\0" not in value and value.encode(errors="replace").decode() == value


TEXT = Kind("UTF-8 text without a NUL", {"type": "string"}, _is_text)
WORDS = Kind("UTF-8 text that is not blank", {"type": "string"}, lambda v: _is_text(v) and bool(v.strip()))
AMOUNT = Kind(
    "a finite number that is not negative",
    {"type": "number", "minimum": 0},
    lambda v: type(v) in (int, float) and 0 <= v <= sys.float_info.max,
)
OBJECT = Kind("a JSON object", {"type": "object"}, lambda v: isinstance(v, dict))
COUNT = Kind("a whole number from 0", {"type": "integer", "minimum": 0}, lambda v: type(v) is int and v >= 0)


@dataclass(frozen=True)
class Parameter:
    name: str
    description: str
    kind: Kind = WORDS
    flag: bool = False  # `--name VALUE` on the command line, rather than a position
    optional: bool = False  # when it is left out, the method's own default holds
    repeated: bool = False  # the value is a list

    @property
    def schema(self) -> dict[str, Any]:
        shape = {"type": "array", "items": self.kind.schema} if self.repeated else self.kind.schema
        return {**shape, "description": self.description}

    @property
    def option(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def usage(self) -> str:
        text = f"{self.option} {self.name.upper()}" if self.flag else self.name.upper()
        return (f"[{text}]" if self.optional else text) + ("..." if self.repeated else "")

    def fits(self, value: Any) -> bool:
        if self.repeated:
            return isinstance(value, list) and all(map(self.kind.fits, value))
        return self.kind.fits(value)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: tuple[Parameter, ...] = ()
    verbatim: bool = False  # the command line adds no newline, so that its output is a copy

    @property
    def method(self) -> str:
        return self.name.replace("-", "_")

    @property
    def usage(self) -> str:
        return " ".join([self.name, *(parameter.usage for parameter in self.parameters)])

    @property
    def schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {parameter.name: parameter.schema for parameter in self.parameters},
            "required": [parameter.name for parameter in self.parameters if not parameter.optional],
            "additionalProperties": False,
        }

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the arguments for the tool's method, or refuses them. A null counts as left out.

        Models send null for what they do not give.
        """
        given = {name: value for name, value in arguments.items() if value is not None}
        if extra := given.keys() - {parameter.name for parameter in self.parameters}:
            raise BadInput(f"{self.name} takes no {min(extra)!r}. Use: {self.usage}")
        for parameter in self.parameters:
            if parameter.name not in given:
                if not parameter.optional:
                    raise BadInput(f"{self.name} needs {parameter.name!r}. Use: {self.usage}")
            elif not parameter.fits(given[parameter.name]):
                wanted = "a list, each item " * parameter.repeated + parameter.kind.name
                raise BadInput(f"{self.name}: {parameter.name!r} must be {wanted}.")
        return given
