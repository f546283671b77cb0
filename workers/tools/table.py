"""The one table of tools, behind `wavecard tool`, `wavecard mcp` and the model agent.

A new tool is a row in `TOOLS` and a method of `Desk`, named like it with `_` for `-`.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from coordination.errors import BadInput, Refused


class Desk(Protocol):
    """Answers an attempt's calls. It refuses one by raising `Refused`."""

    def check(self) -> str: ...
    def progress(self, text: str) -> str: ...
    def cost(self, dollars: float) -> str: ...
    def ask(self, question: str) -> str: ...
    def read(self, path: str) -> str: ...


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
    def usage(self) -> str:
        text = f"--{self.name} {self.name.upper()}" if self.flag else self.name.upper()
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
        """The arguments for the tool's method. Models send null for what they leave out."""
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


TOOLS = (
    Tool("check", "Run this order's checks on the work so far. If one fails, the answer says why."),
    Tool(
        "progress",
        "Tell the person who watches this job how far you are.",
        (Parameter("text", "One short line."),),
    ),
    Tool(
        "cost",
        "Add to this attempt's cost what you spent on an outside service. Leave out your own tokens.",
        (Parameter("dollars", "US dollars.", AMOUNT),),
    ),
    Tool(
        "ask",
        "Put a question to a person, if you cannot go on without the answer. Then stop: "
        "the next attempt is given the answer.",
        (Parameter("question", "The whole question, with what is needed to answer it."),),
    ),
    Tool(
        "read",
        "Read a file that another order of this job has finished, even if it is not in your workbench.",
        (Parameter("path", "Relative to the workbench."),),
        verbatim=True,
    ),
)

_PATH = Parameter("path", "Relative to the workbench, or starting with $WAVECARD_SCRATCH.")

# Only the model agent has these: commands and agent CLIs bring their own.
FILE_TOOLS = (
    Tool(
        "list_files",
        "List a folder. The names of folders end in a slash.",
        (Parameter("path", "Default: the workbench.", TEXT, optional=True),),
    ),
    Tool(
        "read_file",
        "Read a text file. A long one comes in parts.",
        (_PATH, Parameter("offset", "How many characters to skip.", COUNT, optional=True)),
    ),
    Tool(
        "write_file",
        "Create or replace a file in your cell.",
        (_PATH, Parameter("text", "All of the file's contents.", TEXT)),
    ),
    Tool(
        "edit_file",
        "Replace one passage of a file in your cell.",
        (
            _PATH,
            Parameter("old", "Must occur exactly once.", TEXT),
            Parameter("new", "What replaces it.", TEXT),
        ),
    ),
    Tool("delete_file", "Delete a file in your cell.", (_PATH,)),
    Tool("run", "Run a shell command in the workbench.", (Parameter("command", "For sh -c."),)),
)


def known_tools() -> list[str]:
    """Every name that an agent's `tools` may hold."""
    return [tool.name for tool in (*TOOLS, *FILE_TOOLS)]


class Toolbox:
    """The tools that one attempt may call. Every front goes through `call`, so the gate is in one place."""

    def __init__(self, desk: object, allowed: Sequence[str] | None, table: Sequence[Tool] = TOOLS) -> None:
        self.desk = desk
        self.tools = [
            tool for tool in table if (allowed is None or tool.name in allowed) and hasattr(desk, tool.method)
        ]
        self.on_call: Callable[[], None] = lambda: None  # runs after each call that was answered

    def call(self, name: str, arguments: Mapping[str, Any]) -> str:
        tool = next((tool for tool in self.tools if tool.name == name), None)
        if tool is None:
            names = ", ".join(tool.name for tool in self.tools) or "none"
            raise Refused(f"This agent may not use the tool {name!r}. Its tools: {names}.")
        answer: str = getattr(self.desk, tool.method)(**tool.validate(arguments))
        self.on_call()
        return answer
