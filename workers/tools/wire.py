"""Makes tool calls at the agent's end of the socket. A connection carries one line of JSON each way."""

import json
import os
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from coordination.errors import BadInput, Refused
from coordination.rules.limits import MB

SOCKET = "WAVECARD_TOOL_SOCKET"
TOKEN = "WAVECARD_TOOL_TOKEN"
CALL_BYTES = 2 * MB
TOO_LARGE = f"A tool call may hold at most {CALL_BYTES // MB} MB."
ENDED = "This attempt has ended, and its tools with it."


@dataclass(frozen=True)
class Answer:
    text: str
    code: int = 0  # the exit code: anything else than 0 is a refusal


def call(tool: str | None, arguments: Mapping[str, Any]) -> Answer:
    """Calls a tool of the attempt that this process belongs to. `None` asks for the names of its tools."""
    if not (os.environ.get(SOCKET) and os.environ.get(TOKEN)):
        raise Refused(
            f"Tools are for an agent that Wavecard has started, and {SOCKET} or {TOKEN} is not set."
        )
    request = json.dumps({"token": os.environ[TOKEN], "tool": tool, "arguments": arguments}).encode() + b"\n"
    if len(request) > CALL_BYTES:
        raise BadInput(TOO_LARGE)
    try:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answers:
            connection.connect(os.environ[SOCKET])
            connection.sendall(request)
            return Answer(**json.loads(answers.readline()))
    except (FileNotFoundError, ConnectionError, ValueError):
        raise Refused(ENDED) from None
    except OSError as error:
        raise Refused(f"Cannot reach the worker at {os.environ[SOCKET]}: {error}.") from None
