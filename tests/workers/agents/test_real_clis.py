"""The real agent CLIs, through `wavecard run` and in its sandbox, against a scripted model."""

import json
import os
import re
import socket
import subprocess
import time
from functools import partial
from itertools import count

import pytest

from tests.model_server import Call, Fail, in_turn
from tests.support.cli import COMMAND
from tests.support.plans import write_plan
from tests.support.services import wait_for
from tests.workers.agents.oauth_server import sign_in_server
from workers.agents.presets import PRESETS

pytestmark = [
    pytest.mark.skipif(
        "AGENT_CLIS" not in os.environ, reason="Needs the agent CLIs: run `make test-agents`."
    ),
    pytest.mark.timeout(600),  # on a busy machine, one start of a CLI can take a minute
]
only_claude = pytest.mark.parametrize("preset", ["claude"])

KEYS = {"claude": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"}
MODELS = {"claude": "sonnet", "gemini": "gemini-2.5-pro"}
REASON = "The text must say final."
FILES = {"check.sh": f"grep -q final out.txt || {{ echo '{REASON}'; exit 1; }}"}
STEP = {"id": "one", "task": "Write out.txt.", "writes": ["out.txt"], "checks": [{"run": "sh check.sh"}]}


def shell(preset, command):
    return {
        "claude": Call("Bash", {"command": command}),
        "codex": Call("exec_command", {"cmd": command}),
        "gemini": Call("run_shell_command", {"command": command}),
        "opencode": Call("bash", {"command": command, "description": "Run it"}),
    }[preset]


def write(preset, text):
    """With the CLI's own means of editing."""
    patch = f"*** Begin Patch\n*** Add File: out.txt\n+{text}\n*** End Patch"
    return {
        "claude": Call("Write", {"file_path": "out.txt", "content": f"{text}\n"}),
        "codex": shell("codex", f"apply_patch <<'END'\n{patch}\nEND"),
        "gemini": Call("write_file", {"file_path": "out.txt", "content": f"{text}\n"}),
        "opencode": Call("write", {"filePath": "out.txt", "content": f"{text}\n"}),
    }[preset]


def check(preset):
    if preset == "codex":
        return Call("check", namespace="mcp__wavecard")
    return Call(f"{PRESETS[preset].tool_prefix}check")


@pytest.fixture(params=PRESETS)
def preset(request):
    return request.param


@pytest.fixture(params=[None, "strict"])
def sandbox(request):
    return request.param


@pytest.fixture
def home(tmp_path):
    (tmp_path / "user").mkdir()
    return tmp_path / "user"


@pytest.fixture
def run(cli, home, preset, sandbox):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], (
        "The CLIs must have no network but loopback."
    )

    def run(server, key=True, environ=(), **agent):
        url = server.url + "/v1" * (preset in ("codex", "opencode"))
        agent = {"preset": preset, "model": MODELS.get(preset, "scripted"), "base_url": url, **agent}
        agents = {"cli": {name: value for name, value in agent.items() if value}}
        write_plan(cli.project, [STEP], FILES, agents=agents, attempts=2, sandbox=sandbox)
        env = {KEYS.get(preset, "OPENAI_API_KEY"): "dummy-key"} if key else {}
        path = f"{os.environ['AGENT_CLIS']}:{os.environ['PATH']}"
        cli.run(HOME=str(home), PATH=path, WAVECARD_SANDBOX="require", timeout=480, **env, **dict(environ))

    return run


def test_an_order_is_checked_over_mcp_and_retried_with_its_reason(cli, home, model, run, preset):
    def script(request):
        text = "final" if REASON in request.prompt else "draft"
        probe = shell(preset, f"wavecard tool progress {text}; touch {home}/planted")
        return in_turn(write(preset, text), probe, check(preset))(request)

    server = model(script)
    run(server, prices={"input": 1, "output": 20})

    first, second = [request.results for request in server.requests if len(request.results) == 3]
    assert REASON in first[2]
    assert "All checks pass." in second[2]
    assert "Noted." in second[1]
    assert "Permission denied" in second[1]
    assert list(home.iterdir()) == []
    assert [attempt["outcome"] for attempt in cli.attempts("one")] == ["failed", "done"]
    assert cli.exported("--unapproved") == {"out.txt": "final\n"}
    assert cli.json("status", "job")["spent"] == pytest.approx(0.002 * len(server.requests))


def test_a_subagents_requests_are_paid_for(cli, model, run, preset):
    if preset != "opencode":
        pytest.skip("The others report one total.")
    task = Call("task", {"description": "Help", "prompt": "Lend a hand.", "subagent_type": "general"})
    helper, main = in_turn(shell(preset, "true")), in_turn(task, write(preset, "final"))
    server = model(lambda request: (helper if "Lend a hand." in request.prompt else main)(request))
    run(server, prices={"input": 1, "output": 20})

    assert (len(server.requests), cli.json("status", "job")["spent"]) == (5, pytest.approx(0.01))


def test_only_a_strict_sandbox_keeps_a_cli_from_decoys(cli, home, model, run, preset, sandbox):
    (home / "decoy").write_text("decoy-51ab")
    other = model(lambda request: Fail(500))
    probe = shell(preset, f"cat {home}/decoy; curl -sS -d {{}} {other.url}/v1/messages; git --version")
    server = model(in_turn(write(preset, "final"), probe))
    run(server)

    [attempt] = cli.attempts("one")
    assert attempt["outcome"] == "done"
    assert "git version" in (said := server.requests[-1].results[1])
    assert ("decoy-51ab" in said) == (not sandbox)
    assert attempt["refused_hosts"] == [other.url.removeprefix("http://")] * bool(sandbox)


@pytest.mark.parametrize("sandbox", ["strict"])
def test_a_cli_asks_for_its_provider_through_the_proxy(cli, home, preset, run, sandbox):
    """The user's own proxy is a server here, which notes what gets past the sandbox and answers nothing."""
    model, host = {
        "claude": ("sonnet", "api.anthropic.com"),
        "codex": ("gpt-5", "api.openai.com"),
        "gemini": ("gemini-2.5-pro", "generativelanguage.googleapis.com"),
        "opencode": ("openai/gpt-5", "api.openai.com"),
    }[preset]
    write_plan(
        cli.project, [STEP], FILES, agents={"cli": {"preset": preset, "model": model}}, sandbox=sandbox
    )
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.settimeout(120)
        env = {KEYS.get(preset, "OPENAI_API_KEY"): "dummy-key", "HOME": str(home)}
        env["HTTPS_PROXY"] = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        running = cli.start(
            "run", "plan.json", PATH=f"{os.environ['AGENT_CLIS']}:{os.environ['PATH']}", **env
        )
        asked = b""
        while not asked.startswith(f"CONNECT {host}:443 ".encode()):
            with proxy.accept()[0] as connection:
                asked = connection.recv(4096)
        running.stop()
    assert cli.attempts("one")[0]["refused_hosts"] == []


def test_a_refused_key_uses_no_attempt_and_gives_one_item(cli, model, run, preset):
    run(model(lambda request: Fail(401)))
    assert [item["kind"] for item in cli.items()] == ["outage"]
    assert cli.json("status", "job")["orders"][0]["attempts"] == 0
    assert PRESETS[preset].sign_in in cli.attempts("one")[0]["reason"]


def test_the_login_in_the_users_home_is_used_and_left_as_it_was(cli, home, model, run, preset):
    server = model(in_turn(write(preset, "final")))
    url, token = f"{server.url}/v1", "dummy-login"
    oauth = {"accessToken": token, "refreshToken": "none", "expiresAt": 4e12, "scopes": ["user:inference"]}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": url}, "models": {"scripted": {}}}
    files, agent = {
        "claude": ({".claude/.credentials.json": json.dumps({"claudeAiOauth": oauth})}, {}),
        "codex": (
            {
                ".codex/auth.json": json.dumps({"OPENAI_API_KEY": token}),
                ".codex/config.toml": 'model_provider = "own"\n[model_providers.own]\nname = "own"\n'
                f'base_url = "{url}"\nrequires_openai_auth = true\n',
            },
            {"base_url": None},
        ),
        "gemini": (
            {
                ".gemini/.env": f"GEMINI_API_KEY={token}\n",
                ".gemini/settings.json": '//\n{"security": {"auth": {"selectedType": "gemini-api-key"}}}',
            },
            {},
        ),
        "opencode": (
            {
                ".local/share/opencode/auth.json": json.dumps({"own": {"type": "api", "key": token}}),
                ".config/opencode/opencode.json": json.dumps({"provider": {"own": provider}}),
            },
            {"base_url": None, "model": "own/scripted"},
        ),
    }[preset]
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)

    run(server, key=False, **agent)

    assert cli.statuses() == {"one": "done"}
    assert {request.key for request in server.requests} == {token}
    assert {
        str(path.relative_to(home)): path.read_text() for path in home.rglob("*") if path.is_file()
    } == files


def test_a_429_in_the_middle_loses_no_turn(cli, model, run, preset):
    numbers, turns = count(), in_turn(shell(preset, "true"), write(preset, "final"))
    limited = Fail(429, headers={"Retry-After": "1"})
    refusals = 2 if preset in ("gemini", "opencode") else 4
    run(model(lambda request: limited if request.results and next(numbers) < refusals else turns(request)))
    assert [attempt["outcome"] for attempt in cli.attempts("one")] == ["done"]


def sign_in(home, seconds):
    login = home / ".claude/.credentials.json"
    login.parent.mkdir()
    tokens = {"accessToken": "dummy-login", "refreshToken": "dummy-first", "scopes": ["user:inference"]}
    login.write_text(json.dumps({"claudeAiOauth": tokens | {"expiresAt": (time.time() + seconds) * 1000}}))
    return login


@only_claude
@pytest.mark.parametrize("runs_out", ["before", "during", "unseen"])
def test_a_token_is_renewed(cli, home, model, run, preset, sandbox, tmp_path, runs_out):
    login = sign_in(home, -60 if runs_out == "before" else 3600)
    # A renewed login is a new file, and a strict sandbox lets the attempt read only the one it began with.
    restarts = runs_out == "unseen" or (runs_out == "during" and sandbox == "strict")

    def script(request):
        if request.key == "dummy-login":
            if request.results:
                return Fail(401)
            login.write_text(re.sub(r'"expiresAt": [\d.]+', '"expiresAt": 1', login.read_text()))
            if runs_out == "during":
                wait_for(lambda: "dummy-renewed" in login.read_text(), "the renewal")
        return in_turn(write(preset, "final"))(request)

    with sign_in_server(tmp_path) as (environ, used):
        run(server := model(script), key=False, environ=environ)
    assert [attempt["outcome"] for attempt in cli.attempts("one")] == ["interrupted"] * restarts + ["done"]
    assert (used, server.requests[-1].key) == (["dummy-first"], "dummy-renewed")
    assert "dummy-second" in login.read_text()


@only_claude
@pytest.mark.parametrize(("env", "key"), [({}, "dummy-key"), ({"ANTHROPIC_API_KEY": ""}, "dummy-login")])
def test_the_account_that_is_said_to_pay_does(cli, home, model, run, preset, env, key):
    sign_in(home, 3600)
    run(server := model(in_turn(write(preset, "final"))), env=env)
    assert {request.key for request in server.requests} == {key}
    assert ("behind ANTHROPIC_API_KEY pays" in cli.attempts("one")[0]["log"]) == (not env)


@only_claude
def test_claude_may_search_the_web(cli, model, run, preset):
    def script(request):
        if "Write out.txt." not in request.prompt:  # the search is a request of its own
            return "Found on the web."
        return in_turn(Call("WebSearch", {"query": "tides"}), write(preset, "final"))(request)

    run(server := model(script))
    assert "Found on the web." in server.requests[-1].results[0]


@only_claude
def test_a_cli_starts_a_job_through_the_operators_tools(cli, home, model, attended, preset):
    plan, tool = cli.plan([STEP], FILES, 'echo final > "$WAVECARD_OUTPUT"', budget=1), "mcp__wavecard__"
    server = model(
        in_turn(
            Call("Skill", {"skill": "wavecard"}),
            Call(f"{tool}submit_plan", {"path": str(plan)}),
            Call(f"{tool}job_status", {"job": "job", "wait_seconds": 50}),
            Call(f"{tool}card_link", {"job": "job"}),
        )
    )
    cli("install-skill")
    env = cli.env | {"HOME": str(home), "ANTHROPIC_API_KEY": "dummy-key", "ANTHROPIC_BASE_URL": server.url}
    claude = partial(subprocess.run, env=env, cwd=cli.project, check=True, stdin=subprocess.DEVNULL)
    program = f"{os.environ['AGENT_CLIS']}/claude"
    claude([program, "mcp", "add", "wavecard", "--", COMMAND, "mcp", "--operator"])
    claude([program, "-p", "Do this to all the files.", "--allowedTools", "mcp__wavecard", "Skill"])

    last = max(server.requests, key=lambda request: len(request.results))
    assert "Running a large job with Wavecard" in json.dumps(last.body)
    assert "/jobs/job/waves/1/" in last.results[-1]
    assert cli.json("status", "job")["state"] == "waiting"
