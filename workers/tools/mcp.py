"""Implements `wavecard mcp`: an attempt's tools, for any MCP client, over standard input and output."""

import asyncio
import sys
from collections.abc import Sequence

from coordination.errors import Refused
from workers.tools import wire
from workers.tools.definitions import Tool
from workers.tools.registry import TOOLS


def main() -> int:
    try:
        answer = wire.call(None, {})
        if answer.code:
            raise Refused(answer.text)
    except Refused as refusal:
        print(refusal, file=sys.stderr)
        return refusal.exit_code
    asyncio.run(_serve([tool for tool in TOOLS if tool.name in answer.text.split()]))
    return 0


async def _serve(tools: Sequence[Tool]) -> None:
    from mcp import types
    from mcp.server.lowlevel import Server
    from mcp.server.stdio import stdio_server

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        rows = [types.Tool(name=t.name, description=t.description, input_schema=t.schema) for t in tools]
        return types.ListToolsResult(tools=rows)

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            answer = await asyncio.to_thread(wire.call, params.name, params.arguments or {})
        except Refused as refusal:
            answer = wire.Answer(str(refusal), refusal.exit_code)
        text = answer.text.encode(errors="replace").decode()
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=bool(answer.code))

    server = Server("wavecard", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
