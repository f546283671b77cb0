"""Serves the operator's tools over MCP, on standard input and output."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.db import connections
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from coordination.errors import Refused
from dashboard.operator.tools import Tools

INSTRUCTIONS = (
    "Wavecard runs one task over many files or rows, with checks and a budget, and the person approves each "
    "wave on a card. Call plan_guide first. You can start and follow jobs, but only the person answers cards."
)


def serve(most: float) -> None:
    server, tools = MCPServer("wavecard", instructions=INSTRUCTIONS, log_level="WARNING"), Tools(most)
    reading: list[Callable[..., Any]] = [
        tools.plan_guide,
        tools.list_jobs,
        tools.job_status,
        tools.read_cards,
        tools.list_outputs,
        tools.read_output,
    ]
    # Checking a plan runs its changed checks on stored outputs, and a link may start the dashboard.
    for tool in [*reading, tools.check_plan, tools.submit_plan, tools.card_link]:
        hints = ToolAnnotations(read_only_hint=tool in reading)
        server.add_tool(_explaining(tool), annotations=hints, structured_output=False)
    server.run()


def _explaining(tool: Callable[..., Any]) -> Callable[..., Any]:
    """Passes a refusal's words on to the agent. Each call has a thread, whose connection it closes."""

    @wraps(tool)
    def call(**arguments: Any) -> Any:
        try:
            return tool(**arguments)
        except (Refused, OSError) as error:
            raise ToolError(str(error)) from None
        finally:
            connections.close_all()

    return call
