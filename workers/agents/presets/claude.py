"""Describes how to start Claude Code and read its events."""

import json
import os
import shlex
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coordination.plans.prices import Tokens
from coordination.plans.spec import AgentSpec
from workers.agents.base import Assignment
from workers.agents.presets.base import CHECK_SECONDS, Launch, Preset, folder, is_on, mcp_server
from workers.agents.presets.claude_login import kept_fresh, login
from workers.agents.presets.transcript import Transcript

# Of its folder, which also holds the user's own conversations.
SETTINGS = ["settings.json", "CLAUDE.md", "agents", "commands", "hooks", "plugins", "rules", "skills"]
HOSTS = ["api.anthropic.com", "platform.claude.com", "console.anthropic.com"]  # the last two renew a login
CREDENTIALS = [
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
]  # in its order of choice
MODELS = ["ANTHROPIC_MODEL", *(f"ANTHROPIC_DEFAULT_{name}_MODEL" for name in ("OPUS", "SONNET", "HAIKU"))]
AWS = [
    *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", *MODELS),
]
SWITCHES = {
    "CLAUDE_CODE_USE_BEDROCK": [*AWS, "ANTHROPIC_BEDROCK_BASE_URL", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"],
    "CLAUDE_CODE_USE_MANTLE": [*AWS, "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", "CLAUDE_CODE_SKIP_MANTLE_AUTH"],
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": [
        *(*AWS, "ANTHROPIC_AWS_API_KEY", "ANTHROPIC_AWS_BASE_URL", "ANTHROPIC_AWS_WORKSPACE_ID"),
    ],
    "CLAUDE_CODE_USE_VERTEX": [
        *("CLOUD_ML_REGION", "ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_APPLICATION_CREDENTIALS", *MODELS),
        *("ANTHROPIC_VERTEX_BASE_URL", "CLAUDE_CODE_SKIP_VERTEX_AUTH"),
    ],
    "CLAUDE_CODE_USE_FOUNDRY": [
        *("ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_RESOURCE", *MODELS),
        *("ANTHROPIC_FOUNDRY_BASE_URL", "CLAUDE_CODE_SKIP_FOUNDRY_AUTH"),
    ],
}


def payer(env: Mapping[str, str]) -> str:
    return next(iter([*(name for name in SWITCHES if is_on(env, name)), *filter(env.get, CREDENTIALS)]), "")


def hosts(spec: AgentSpec, env: Mapping[str, str]) -> list[str]:
    aws, google = env.get("AWS_REGION", "us-east-1"), env.get("CLOUD_ML_REGION", "us-east5")
    return {
        "CLAUDE_CODE_USE_BEDROCK": [f"{part}.{aws}.amazonaws.com" for part in ("bedrock-runtime", "bedrock")],
        "CLAUDE_CODE_USE_VERTEX": [
            f"{google}-aiplatform.googleapis.com".removeprefix("global-"),
            "oauth2.googleapis.com",
        ],
        "CLAUDE_CODE_USE_FOUNDRY": [f"{env.get('ANTHROPIC_FOUNDRY_RESOURCE')}.services.ai.azure.com"],
    }.get(payer(env), HOSTS)


def reads(env: Mapping[str, str]) -> list[Path]:
    own = folder(env, "CLAUDE_CONFIG_DIR", ".claude")
    return [
        folder(env, "CLAUDE_CONFIG_DIR", "") / ".claude.json",
        login(env),
        *(own / name for name in SETTINGS),
    ]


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
    if denied := sorted({each["tool_name"] for each in event.get("permission_denials", [])}):
        out.note(f"Claude Code was denied {', '.join(denied)}, and went on without.")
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
        *("--permission-mode=acceptEdits", "--strict-mcp-config"),
        "--allowedTools=Bash,WebSearch,WebFetch,mcp__wavecard",  # nobody is there to allow any other
    ],
    package="@anthropic-ai/claude-code",
    reports_cost=True,
    tool_prefix="mcp__wavecard__",
    credentials=CREDENTIALS,
    settings=["ANTHROPIC_BASE_URL", "CLAUDE_CONFIG_DIR"],
    sign_in="Run `claude` to sign in again, or set ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN.",
    login=login,
    launch=launch,
    read=read,
    reads=reads,
    hosts=hosts,
    payer=payer,
    switches=SWITCHES,
    keep_fresh=kept_fresh,
    env={
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # one attempt must leave nothing for the next
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "MCP_TOOL_TIMEOUT": str(CHECK_SECONDS * 1000),
    },
)
