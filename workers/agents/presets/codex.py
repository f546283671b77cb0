"""Describes how to start Codex and read its events."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from coordination.plans.prices import Tokens
from workers.agents.base import Assignment
from workers.agents.presets.base import CHECK_SECONDS, Launch, Preset, borrow, folder
from workers.agents.presets.transcript import Transcript
from workers.tools.wire import SOCKET, TOKEN

COUNTED_RETRY = re.compile(r"Reconnecting\W*\d+/\d+")
RESET = re.compile(r"[Tt]ry again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)")
SERVER = {
    "command": "wavecard",
    "args": ["mcp"],
    "env_vars": [SOCKET, TOKEN],  # by name, since anyone on the machine can read a command line
    "default_tools_approval_mode": "approve",  # without it every call is refused, and Codex still exits 0
    "required": True,
    "startup_timeout_sec": 60,
    "tool_timeout_sec": CHECK_SECONDS,
}


def login(env: Mapping[str, str]) -> Path:
    return folder(env, "CODEX_HOME", ".codex") / "auth.json"


def launch(assignment: Assignment, private: Path) -> Launch:
    spec, env = assignment.spec, assignment.env
    borrow(login(env).parent, private / "home", link=["auth.json"], copy=["config.toml"])
    (private / "tmp").mkdir()  # Codex installs no helpers in a home that is inside TMPDIR
    launch = Launch(env={"CODEX_HOME": str(private / "home"), "TMPDIR": str(private / "tmp")})
    launch.args += _table("mcp_servers.wavecard", SERVER)
    if assignment.sandboxed:  # Landlock forbids the mounts that Codex's own sandbox is made of
        launch.args += ["--sandbox", "danger-full-access"]
    else:
        launch.args += ["--sandbox", "workspace-write", "--add-dir", str(assignment.scratch)]
    if assignment.strict:  # or each attempt would name the hosts of its plugin store and its statistics
        launch.args += ["-c", "features.plugins=false", "-c", "analytics.enabled=false"]
    if spec.model:
        launch.args += ["--model", spec.model]
    key = next((name for name in PRESET.credentials if env.get(name)), None)
    if url := spec.base_url or env.get("OPENAI_BASE_URL"):
        provider = {"name": "wavecard", "base_url": url} | ({"env_key": key} if key else {})
        launch.args += [*_table("model_providers.wavecard", provider), "-c", 'model_provider="wavecard"']
    elif key and not login(env).exists():
        launch.env["CODEX_API_KEY"] = env[key]
    return launch


def _table(name: str, values: Mapping[str, object]) -> list[str]:
    pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in values.items())
    return ["-c", f"{name}={{{','.join(pairs)}}}"]


def read(event: Any, out: Transcript) -> None:
    match event:
        case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
            out.call("shell", command)
        case {"type": "item.started", "item": {"type": "mcp_tool_call", "tool": tool, "arguments": given}}:
            out.call(tool, given)
        case {"type": "item.completed", "item": item}:
            _item(item, out)
        case {"type": "error", "message": message} if COUNTED_RETRY.match(message):
            out.note(message)  # after its last over a WebSocket, it tries HTTPS
        case {"type": "error", "message": message}:
            out.retrying(message)
        case {"type": "turn.failed", "error": {"message": message}}:
            out.fail(message, retry_after=_until_reset(message))
        case {"type": "turn.completed", "usage": usage}:
            cached = usage.get("cached_input_tokens", 0), usage.get("cache_write_input_tokens", 0)
            out.spend("turn", Tokens(usage["input_tokens"], usage["output_tokens"], *cached), summed=True)


def _until_reset(message: str) -> float | None:
    """Returns the seconds until a usage limit ends, which Codex gives to the minute, in local time."""
    now = datetime.now().astimezone()
    if stated := RESET.search(message):
        day = f"{stated[1]} {stated[2]}" if stated[1] else f"{now:%b %d %Y}"
        with suppress(ValueError):
            reset = datetime.strptime(f"{day} {stated[3]}", "%b %d %Y %I:%M %p").astimezone()
            return max((reset - now).total_seconds(), 0) + 60
    return None


def _item(item: Any, out: Transcript) -> None:
    match item:
        case {"type": "agent_message", "text": text}:
            out.say(text)
        case {"type": "command_execution"}:
            out.result(item["aggregated_output"], failed=item["exit_code"] != 0)
        case {"type": "file_change", "changes": changes}:
            for change in changes:
                out.call(change["kind"], change["path"])
        case {"type": "mcp_tool_call", "result": {"content": content}}:
            out.result(content, failed=item["status"] == "failed")
        case {"error": {"message": message}} | {"type": "error", "message": message}:
            out.note(message)


PRESET = Preset(
    title="Codex",
    argv=[
        *("codex", "exec", "--json", "--skip-git-repo-check", "--ephemeral", "-c", 'approval_policy="never"'),
        *("-c", "allow_login_shell=false"),  # a login shell resets PATH
    ],
    package="@openai/codex",
    reports_cost=False,
    tool_prefix="mcp__wavecard__",
    credentials=["CODEX_API_KEY", "OPENAI_API_KEY"],
    settings=["OPENAI_BASE_URL", "CODEX_HOME"],
    sign_in="Run `codex login`, or set OPENAI_API_KEY.",
    login=login,
    launch=launch,
    read=read,
    payer=lambda env: "CODEX_API_KEY" if env.get("CODEX_API_KEY") else "",
    reads=lambda env: [login(env).with_name("config.toml")],
    hosts=lambda spec, env: ["api.openai.com", "chatgpt.com", "auth.openai.com"],
)
