"""Describes how to start Claude Code and read its events."""

import json
import os
import shlex
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coordination.plans.prices import Tokens
from workers.agents.base import Assignment
from workers.agents.presets.base import CHECK_SECONDS, Launch, Preset, folder, mcp_server
from workers.agents.presets.transcript import Transcript

# Of its folder, which also holds the user's own conversations.
SETTINGS = ["settings.json", "CLAUDE.md", "agents", "commands", "hooks", "plugins", "rules", "skills"]
HOSTS = ["api.anthropic.com", "platform.claude.com", "console.anthropic.com"]  # the last two renew a login


def reads(env: Mapping[str, str]) -> list[Path]:
    own = folder(env, "CLAUDE_CONFIG_DIR", ".claude")
    return [folder(env, "CLAUDE_CONFIG_DIR", "") / ".claude.json", *(own / name for name in SETTINGS)]


def launch(assignment: Assignment, private: Path) -> Launch:
    spec = assignment.spec
    servers = private / "mcp.json"
    servers.write_text(
        json.dumps({"mcpServers": {"wavecard": mcp_server(assignment) | {"alwaysLoad": True}}})
    )
    # With its own folder read-only it runs each command in a login shell, which resets PATH.
    profile = private / "env.sh"
    profile.write_bytes(os.fsencode(f"export PATH={shlex.quote(assignment.env['PATH'])}\n"))
    launch = Launch([f"--mcp-config={servers}", f"--add-dir={assignment.scratch}"])
    launch.env = {"CLAUDE_CODE_TMPDIR": str(private), "CLAUDE_ENV_FILE": str(profile)}
    if spec.model:
        launch.args += ["--model", spec.model]
    if spec.max_cost and not spec.prices:
        launch.args += ["--max-budget-usd", str(spec.max_cost)]
    if spec.base_url:
        launch.env["ANTHROPIC_BASE_URL"] = spec.base_url
    return launch


def read(event: Any, out: Transcript) -> None:
    match event:
        case {"type": "system", "subtype": "api_retry"}:
            status = event.get("error_status")
            message = f"{event['error']} ({status})" if status else "Connection error"
            out.retrying(message, status, event["retry_delay_ms"] / 1000)
        case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(at)}}:
            out.resets_in = max(at - time.time(), 1)
        case {"type": "assistant", "message": message} if not event.get("is_api_error_message"):
            _blocks(message["content"], out)
            out.spend(message["id"], _tokens(message["usage"]), model=message["model"])
        case {"type": "user", "message": {"content": list(blocks)}}:
            _blocks([block for block in blocks if block["type"] == "tool_result"], out)
        case {"type": "result"}:
            _result(event, out)


def _blocks(blocks: list[Any], out: Transcript) -> None:
    for block in blocks:
        match block["type"]:
            case "text":
                out.say(block["text"])
            case "tool_use":
                out.call(block["name"], block["input"])
            case "tool_result":
                out.result(block.get("content"), block.get("is_error", False))


def _tokens(usage: Any) -> Tokens:
    read, written = usage.get("cache_read_input_tokens") or 0, usage.get("cache_creation_input_tokens") or 0
    return Tokens(usage["input_tokens"] + read + written, usage["output_tokens"], read, written)


def _result(event: Any, out: Transcript) -> None:
    message = event.get("result") or " ".join(event.get("errors", []))
    if limit := {"error_max_budget_usd": "max_cost", "error_max_turns": "its turns"}.get(event["subtype"]):
        out.passed(limit, message)
    elif event["is_error"]:  # the subtype says "success" even then
        out.fail(message, event.get("api_error_status"))
    models = event["modelUsage"].values()  # `usage` leaves out subagents, and the call that passed a budget
    sent = sum(m["inputTokens"] + m["cacheReadInputTokens"] + m["cacheCreationInputTokens"] for m in models)
    out.settle(Tokens(sent, sum(m["outputTokens"] for m in models)), event["total_cost_usd"])


PRESET = Preset(
    title="Claude Code",
    argv=[
        *("claude", "-p", "--output-format=stream-json", "--verbose", "--no-session-persistence"),
        *("--permission-mode=acceptEdits", "--allowedTools=Bash,mcp__wavecard", "--strict-mcp-config"),
    ],
    package="@anthropic-ai/claude-code",
    reports_cost=True,
    tool_prefix="mcp__wavecard__",
    credentials=["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
    settings=["ANTHROPIC_BASE_URL", "CLAUDE_CONFIG_DIR"],
    sign_in="Run `claude` to sign in again, or set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN.",
    login=lambda env: folder(env, "CLAUDE_CONFIG_DIR", ".claude") / ".credentials.json",
    launch=launch,
    read=read,
    reads=reads,
    hosts=lambda spec, env: HOSTS,
    env={
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # one attempt must leave nothing for the next
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "MCP_TOOL_TIMEOUT": str(CHECK_SECONDS * 1000),
    },
)
