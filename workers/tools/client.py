"""Implements `wavecard tool NAME ...`. Agents start it often, so it imports next to nothing."""

import argparse
import json
import sys
from typing import Any

from coordination.errors import Refused
from workers.tools import wire
from workers.tools.definitions import Parameter
from workers.tools.registry import TOOLS


def main(argv: list[str]) -> int:
    """Calls a tool and returns the exit code. `argv` is what follows `wavecard tool`."""
    try:
        arguments = vars(_parser().parse_args(argv))
    except SystemExit as leaving:  # after --help, or a usage error
        return int(leaving.code or 0)
    tool = arguments.pop("_tool")
    try:
        answer = wire.call(tool.name, arguments)
    except Refused as refusal:
        answer = wire.Answer(str(refusal), refusal.exit_code)
    text = answer.text
    if text and (answer.code or not tool.verbatim):
        text = text.removesuffix("\n") + "\n"
    stream = sys.stderr if answer.code else sys.stdout
    stream.buffer.write(text.encode(errors="surrogateescape"))  # UTF-8 in any locale
    stream.flush()
    return answer.code


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="wavecard tool", description="Call a tool from inside an attempt.")
    commands = parser.add_subparsers(metavar="NAME", required=True)
    for tool in TOOLS:
        command = commands.add_parser(tool.name, help=tool.description, description=tool.description)
        command.set_defaults(_tool=tool)
        for parameter in tool.parameters:
            _add(command, parameter)
    return parser


def _add(command: argparse.ArgumentParser, parameter: Parameter) -> None:
    options: dict[str, Any] = {
        "metavar": parameter.name.upper(),
        "help": parameter.description,
        "type": str if parameter.kind.schema["type"] == "string" else _value,
    }
    if parameter.flag:
        action = "append" if parameter.repeated else "store"
        command.add_argument(parameter.option, action=action, required=not parameter.optional, **options)
    elif parameter.repeated:
        command.add_argument(parameter.name, nargs="*" if parameter.optional else "+", **options)
    else:
        command.add_argument(parameter.name, nargs="?" if parameter.optional else None, **options)


def _value(text: str) -> Any:
    """Parses an argument as JSON or as a number.

    What cannot be read stays text, and the worker's refusal says what was wanted.
    """
    for parse in (json.loads, float):  # `bc` prints .5, which is not JSON
        try:
            return parse(text)
        except ValueError:
            continue
    return text
