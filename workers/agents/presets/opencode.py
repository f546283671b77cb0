"""Describes how to start opencode and read its events."""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from coordination.plans.prices import Tokens
from coordination.plans.spec import AgentSpec
from workers.agents.base import Assignment
from workers.agents.presets.base import CHECK_SECONDS, Launch, Preset, borrow, folder, mcp_server
from workers.agents.presets.transcript import Transcript

# It writes to all four. For each: the default, and the user's files that are copied from it.
FOLDERS = {
    "XDG_CONFIG_HOME": (".config", ["opencode.json", "opencode.jsonc"]),
    "XDG_CACHE_HOME": (".cache", ["models.json"]),
    "XDG_DATA_HOME": (".local/share", []),
    "XDG_STATE_HOME": (".local/state", ["model.json"]),
}
UNFINISHED = ("length", "content-filter", "error")
HOSTS = {  # by the provider, with which a model's name starts
    "anthropic": ["api.anthropic.com"],
    "openai": ["api.openai.com", "chatgpt.com", "auth.openai.com"],
    "google": ["generativelanguage.googleapis.com"],
    "openrouter": ["openrouter.ai"],
    "opencode": ["opencode.ai"],
    "github-copilot": ["api.githubcopilot.com"],
}
SUBAGENTS = """
SELECT id, cost, tokens_input, tokens_output + tokens_reasoning, tokens_cache_read, tokens_cache_write
FROM session WHERE parent_id IS NOT NULL
"""


def hosts(spec: AgentSpec, env: Mapping[str, str]) -> list[str]:
    """Without a `model` the CLI chooses one, so it may reach any of these providers."""
    named = (spec.model or "").partition("/")[0]
    return [host for provider, its in HOSTS.items() if named in (provider, "") for host in its]


def login(env: Mapping[str, str]) -> Path:
    return folder(env, "XDG_DATA_HOME", ".local/share") / "opencode" / "auth.json"


def launch(assignment: Assignment, private: Path) -> Launch:
    spec, env = assignment.spec, assignment.env
    for variable, (default, names) in FOLDERS.items():
        borrow(folder(env, variable, default) / "opencode", private / variable / "opencode", copy=names)
    borrow(login(env).parent, private / "XDG_DATA_HOME" / "opencode", link=["auth.json"])
    if assignment.strict:
        _skip_plugin_kit(private / "XDG_CONFIG_HOME" / "opencode")
    server = mcp_server(assignment)
    command = [server["command"], *server["args"]]
    # Its default is to ask, and a question that nobody answers ends the run.
    outside = {"*": "allow" if assignment.sandboxed else "deny", f"{assignment.scratch}/*": "allow"}
    config: dict[str, Any] = {
        "mcp": {"wavecard": {"type": "local", "command": command, "environment": server["env"]}},
        "experimental": {"mcp_timeout": CHECK_SECONDS * 1000},
        "permission": {"edit": "allow", "bash": "allow", "external_directory": outside},
        "share": "disabled",
        "snapshot": False,
    }
    model = spec.model
    if spec.base_url and model:
        options = {"baseURL": spec.base_url, "apiKey": "{env:OPENAI_API_KEY}"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {model: {}}}
        config["provider"], model = {"wavecard": provider}, f"wavecard/{model}"
    return Launch(
        ["--dir", str(assignment.bench), *(["--model", model] if model else [])],
        {name: str(private / name) for name in FOLDERS} | {"OPENCODE_CONFIG_CONTENT": json.dumps(config)},
        partial(_count_subagents, private / "XDG_DATA_HOME" / "opencode" / "opencode.db"),
    )


def _count_subagents(database: Path, out: Transcript) -> None:
    """Counts the sessions that its `task` tool began. It prints only the events of the main one."""
    out.uncounted = out.delegated  # unless they can be read
    if database.is_symlink() or not database.is_file():  # the agent can write here
        return
    with (
        suppress(sqlite3.Error, TypeError, ValueError),  # a release may store them otherwise
        closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=ro", uri=True)) as connection,
    ):
        connection.set_progress_handler(lambda: 1, 1_000_000)
        for session, dollars, sent, received, *cached in connection.execute(SUBAGENTS).fetchall():
            tokens = Tokens(sent + sum(cached), received, *cached)
            out.spend(session, tokens, float(dollars) or None, summed=True)
        out.uncounted = False


def _skip_plugin_kit(config: Path) -> None:
    """Marks its kit for plugins as installed. It would ask npm for it, though `--pure` loads no plugin."""
    (config / "node_modules").mkdir()
    installed = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
    (config / "package-lock.json").write_text(json.dumps(installed))


def read(event: Any, out: Transcript) -> None:
    match event:
        case {"type": "text", "part": {"text": text}}:
            out.say(text)
        case {"type": "tool_use", "part": {"tool": tool, "state": state}}:
            out.delegated |= tool == "task"
            out.call(tool, state.get("input"))
            out.result(state.get("output") or state.get("error"), failed=state["status"] == "error")
        case {"type": "step_finish", "part": {"id": step, "tokens": used, "cost": dollars}}:
            cached = used["cache"]["read"], used["cache"]["write"]
            tokens = Tokens(used["input"] + sum(cached), used["output"] + used["reasoning"], *cached)
            out.spend(step, tokens, dollars or None)  # it says 0 for a model whose price it does not know
            why = event["part"].get("reason")
            out.unfinished = f"The finish reason was {why}." if why in UNFINISHED else ""
        case {"type": "error", "error": error}:
            data = error.get("data", {})
            status = 401 if error["name"] == "ProviderAuthError" else data.get("statusCode")
            wait = str(data.get("responseHeaders", {}).get("retry-after"))
            message = f"{data.get('message') or error['name']}\n{data.get('responseBody', '')}".strip()
            out.fail(message, status, float(wait) if wait.isdecimal() else None)


PRESET = Preset(
    title="opencode",
    argv=["opencode", "run", "--format=json", "--pure", "--title=wavecard"],  # a title saves a model call
    package="opencode-ai",
    reports_cost=True,
    tool_prefix="wavecard_",
    credentials=[
        *("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        *("OPENROUTER_API_KEY", "OPENCODE_API_KEY"),
    ],
    settings=list(FOLDERS),
    sign_in="Run `opencode auth login`, or set your provider's key.",
    login=login,
    launch=launch,
    read=read,
    reads=lambda env: [
        folder(env, "XDG_CONFIG_HOME", ".config") / "opencode" / name
        for name in FOLDERS["XDG_CONFIG_HOME"][1]
    ],
    hosts=hosts,
    own_hosts=["models.opencode.ai"],  # its list of models
    env={"OPENCODE_DISABLE_AUTOUPDATE": "true", "OPENCODE_DISABLE_LSP_DOWNLOAD": "true"},
)
