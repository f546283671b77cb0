"""Describes how to start Gemini CLI and read its events."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from coordination.plans.prices import Tokens
from coordination.plans.spec import AgentSpec
from workers.agents.base import Assignment
from workers.agents.presets.base import CHECK_SECONDS, Launch, Preset, borrow, folder, mcp_server
from workers.agents.presets.transcript import RETRIES, Transcript

LOGINS = ["oauth_creds.json", "gemini-credentials.json", ".env"]


def login(env: Mapping[str, str]) -> Path:
    return folder(env, "GEMINI_CLI_HOME", "") / ".gemini" / LOGINS[0]


def hosts(spec: AgentSpec, env: Mapping[str, str]) -> list[str]:
    """Names each of Google's services, since `*.googleapis.com` has anybody's storage among them."""
    vertex = f"{env.get('GOOGLE_CLOUD_LOCATION') or 'us-central1'}-aiplatform"
    services = ("generativelanguage", "cloudcode-pa", "oauth2", "aiplatform", vertex)
    return [f"{service}.googleapis.com" for service in services]


def launch(assignment: Assignment, private: Path) -> Launch:
    spec = assignment.spec
    borrow(login(assignment.env).parent, private / ".gemini", link=LOGINS, copy=["google_accounts.json"])
    settings = {
        "general": {"maxAttempts": RETRIES + 1, "enableAutoUpdate": False},  # its events hide its retries
        "mcpServers": {"wavecard": mcp_server(assignment) | {"trust": True, "timeout": CHECK_SECONDS * 1000}},
        "privacy": {"usageStatisticsEnabled": False},
        "security": {"auth": _method(assignment.env)},
    }
    (private / ".gemini" / "settings.json").write_text(json.dumps(settings))
    launch = Launch([f"--include-directories={assignment.scratch}"], {"GEMINI_CLI_HOME": str(private)})
    if spec.model:
        launch.args += ["--model", spec.model]
    if spec.base_url:
        launch.env["GOOGLE_GEMINI_BASE_URL"] = spec.base_url
    return launch


def _method(env: Mapping[str, str]) -> dict[str, str]:
    """Returns the way of signing in that the user chose.

    Their settings may hold comments, so they cannot be read as JSON.
    """
    settings = login(env).with_name("settings.json")
    text = settings.read_text(errors="replace") if settings.is_file() else ""
    if chosen := re.search(r'^(?!\s*//).*"selectedType"\s*:\s*"([\w-]+)"', text, re.MULTILINE):
        return {"selectedType": chosen[1]}
    return {"selectedType": "gemini-api-key"} if env.get("GEMINI_API_KEY") else {}


def read(event: Any, out: Transcript) -> None:
    match event:
        case {"type": "message", "role": "assistant", "content": piece}:
            out.stream(piece)
        case {"type": "tool_use"}:
            out.call(event["tool_name"], event["parameters"])
        case {"type": "error", "message": message}:
            out.note(message)
            out.complaint = message
        case {"type": "tool_result", "error": {"message": message}}:
            out.note(message)
        case {"type": "tool_result"}:
            out.result(event.get("output"))
        case {"type": "result"}:
            _result(event, out)


def _result(event: Any, out: Transcript) -> None:
    match event:
        case {"error": {"type": "FatalTurnLimitedError", "message": message}}:
            out.passed("its turns", message)
        case {"error": {"message": message}}:
            out.fail(message)
        case {"status": "error"}:  # a stream that broke off, after which it exits 0
            out.unfinished = out.complaint or "Gemini CLI ended with an error."
    for model, used in event["stats"]["models"].items():
        output = used["total_tokens"] - used["input_tokens"]  # with thinking, which is billed as output
        out.spend(model, Tokens(used["input_tokens"], output, used["cached"]), model=model, summed=True)


def status(code: int, tail: str) -> int | None:
    if code == 1 and "\n  code: 404\n}" in tail:
        return 404
    # It exits with the status, of which an exit code keeps one byte, or with 41 if it has no login.
    return ({status % 256: status for status in (401, 403, 429, 500, 502, 503, 504)} | {41: 401}).get(code)


PRESET = Preset(
    title="Gemini CLI",
    argv=["gemini", "--output-format=stream-json", "--approval-mode=yolo", "--skip-trust"],
    package="@google/gemini-cli",
    reports_cost=False,
    tool_prefix="mcp_wavecard_",
    credentials=["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"],
    settings=["GOOGLE_GEMINI_BASE_URL", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GEMINI_CLI_HOME"],
    sign_in="Run `gemini` to sign in, or set GEMINI_API_KEY.",
    login=login,
    launch=launch,
    read=read,
    switches={"GOOGLE_GENAI_USE_VERTEXAI": ["GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_VERTEX_BASE_URL"]},
    reads=lambda env: [login(env).with_name(name) for name in LOGINS],
    hosts=hosts,
    env={"GEMINI_CLI_TRUST_WORKSPACE": "true", "NO_BROWSER": "true"},
    status=status,
)
