"""Lists every tool, for `wavecard tool`, `wavecard mcp` and the model agent.

A new tool is a row in `TOOLS` and a method of the attempt's `ToolHandlers`, named like it with `_` for `-`.
The method refuses a call by raising `Refused`.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from coordination.errors import Refused
from workers.tools.definitions import AMOUNT, COUNT, OBJECT, TEXT, WORDS, Kind, Parameter, Tool


def _flag(name: str, description: str, kind: Kind = WORDS, *, repeated: bool = False) -> Parameter:
    return Parameter(name, description, kind, flag=True, optional=True, repeated=repeated)


_RECORD = Parameter("name", "The record's name.")
_TOPIC = _flag("topic", "A word that groups notes.")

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
    Tool(
        "record-get",
        "Read a record. The fields that you read become premises of your output.",
        (_RECORD, _flag("fields", "Only these, separated by commas.")),
    ),
    Tool(
        "record-put",
        "Set fields of a record. If it has changed since that version, read it again and decide anew.",
        (
            _RECORD,
            Parameter("base", "The version that you read.", COUNT, flag=True),
            Parameter("json", "The fields to set.", OBJECT),
            _flag("ref", "A source that you relied on.", repeated=True),
            _flag("kind", "observation (the default) or decision."),
        ),
    ),
    Tool(
        "send",
        "Send a message.",
        (
            Parameter("to", "An order's id, a step's id, or * for everyone."),
            Parameter("body", "The message."),
            _flag("kind", "A word of your own, such as question."),
            _flag("reply_to", "The id of the message that this answers.", COUNT),
            _flag("path", "A file that it is about.", repeated=True),
        ),
    ),
    Tool("inbox", "Read your new messages.", (_flag("wait", "Seconds to wait if there are none.", AMOUNT),)),
    Tool("ps", "List the job's running orders with their progress, and your children."),
    Tool(
        "spawn",
        "Hand a part of your order to a child. Children start when you end, and you then run again with "
        "their outputs.",
        (
            Parameter("name", "A short name, new among your children."),
            Parameter("task", "All that the child needs to know."),
            Parameter("writes", "A path inside your own cell.", flag=True, repeated=True),
            _flag("check", "A command that must pass on its output."),
        ),
    ),
    Tool("cancel", "Cancel one of your children.", (Parameter("child", "Its name."),)),
    Tool("note", "Write down what others could learn from.", (Parameter("text", "The note."), _TOPIC)),
    Tool(
        "notes",
        "Search the job's notes and lessons, newest first.",
        (Parameter("words", "Each must occur.", optional=True), _TOPIC),
    ),
    Tool(
        "skill",
        "Open a skill or, given a text, write one.",
        (Parameter("name", "The skill's name."), Parameter("text", "What works, and why.", optional=True)),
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
        "Read a file: text, a PDF, an image or an office file. A long one comes in parts.",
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
    """Returns every name that an agent's `tools` may hold."""
    return [tool.name for tool in (*TOOLS, *FILE_TOOLS)]


class Toolbox:
    """The tools that one attempt may call. Every caller goes through `call`, which enforces that."""

    def __init__(
        self,
        handlers: object,
        allowed: Sequence[str] | None,
        table: Sequence[Tool] = TOOLS,
        told: Collection[str] | None = None,
    ) -> None:
        self.handlers = handlers
        self.tools = [
            tool
            for tool in table
            if (allowed is None or tool.name in allowed) and hasattr(handlers, tool.method)
        ]
        self.listed = [tool for tool in self.tools if told is None or tool.name in told]  # for a model to see
        self.on_call: Callable[[], None] = lambda: None  # runs after each call that was answered

    def call(self, name: str, arguments: Mapping[str, Any], others: Sequence[Tool] = ()) -> str:
        """Runs a tool, or refuses it and names the caller's tools, with `others` that it has elsewhere."""
        tool = next((tool for tool in self.tools if tool.name == name), None)
        if tool is None:
            names = ", ".join(tool.name for tool in (*others, *self.tools)) or "none"
            raise Refused(f"This agent may not use the tool {name!r}. Its tools: {names}.")
        answer: str = getattr(self.handlers, tool.method)(**tool.validate(arguments))
        self.on_call()
        return answer
