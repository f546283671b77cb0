"""The presets, against programs that replay what the real CLIs printed."""

import json
import os
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import pytest

from coordination.plans.spec import AgentSpec
from coordination.rules.outcomes import Outcome, Usage
from tests.support.paths import FIXTURES
from tests.workers.agents.conftest import PATH, listed
from workers import agents
from workers.agents.presets import PRESETS, who_pays
from workers.agents.presets.transcript import Transcript
from workers.attempts.environment import for_agent
from workers.tools.wire import TOKEN

SAMPLES = FIXTURES / "agent-samples"
INDEX = json.loads((SAMPLES / "index.json").read_text())
REFUSED, LIMITED = "The provider refused the key or login (401)", "The provider answered 429"
TASK = json.dumps({"type": "tool_use", "part": {"tool": "task", "state": {"status": "completed"}}})
DELEGATING = f"echo '{TASK}'; cat {SAMPLES}/opencode-success.jsonl"


@pytest.fixture
def cli(assign, tmp_path):
    """An assignment for a preset whose program is this shell script."""

    def make(preset, script, environ=(), **spec):
        program = tmp_path / "bin" / preset
        program.parent.mkdir(exist_ok=True)
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        return assign(preset=preset, environ={"PATH": f"{program.parent}:{PATH}", **dict(environ)}, **spec)

    return make


@pytest.fixture
def replay(cli):
    def make(sample, **spec):
        script = f"cat '{SAMPLES / sample}.jsonl'; exit {INDEX[f'{sample}.jsonl']['exit_code']}"
        return cli(sample.split("-")[0], script, **spec)

    return make


def printing(*events):
    return "cat <<'END'\n" + "\n".join(map(json.dumps, events)) + "\nEND\n"


@pytest.mark.parametrize(
    ("sample", "spec", "usage"),
    [
        ("claude-success", {}, Usage(0.0075, 3000, 150)),
        ("claude-success", {"prices": {"input": 1, "output": 10}}, Usage(0.0045, 3000, 150)),
        ("codex-success", {}, Usage(None, 2000, 100)),
        ("codex-success", {"model": "gpt-6.1-sol"}, Usage(listed("gpt-6.1-sol", 2000, 100), 2000, 100)),
        ("codex-success-with-warning", {}, Usage(None, 3000, 150)),
        ("gemini-success", {}, Usage(listed("gemini-2.5-pro", 3000, 150), 3000, 150)),
        ("opencode-success", {}, Usage(0.01125, 3000, 150)),
    ],
)
def test_a_run_gives_its_usage_and_a_readable_log(replay, sample, spec, usage):
    assignment = replay(sample, **spec)
    assert agents.run(assignment) is None
    assert assignment.usage == replace(usage, dollars=pytest.approx(usage.dollars))
    log = assignment.log.text()
    assert 'self_check path="out.txt"\n' in log
    assert "PASS cwd=" in log
    assert "DONE: wrote out.txt" in log
    assert '"type"' not in log


@pytest.mark.parametrize(("preset", "model"), [("codex", "gpt-6.1-sol"), ("gemini", "gemini-2.5-pro")])
def test_a_sum_over_requests_is_priced_as_short_ones(cli, preset, model):
    used = {"input_tokens": 750_000, "output_tokens": 12_000, "total_tokens": 762_000, "cached": 0}
    codex, gemini = (
        {"type": "turn.completed", "usage": used},
        {"type": "result", "stats": {"models": {model: used}}},
    )
    assignment = cli(preset, printing(codex if preset == "codex" else gemini), model=model)
    agents.run(assignment)

    assert assignment.usage.dollars == pytest.approx(30 * listed(model, 25_000, 400))


def test_the_subagents_of_opencode_are_counted(cli, tmp_path):
    tokens = ", ".join(
        f"tokens_{kind}" for kind in ("input", "output", "reasoning", "cache_read", "cache_write")
    )
    with closing(sqlite3.connect(tmp_path / "sessions.db")) as database:
        database.executescript(
            f"CREATE TABLE session (id, parent_id, cost, {tokens});"
            "INSERT INTO session VALUES ('a', NULL, 0.01125, 3000, 150, 0, 0, 0),"
            "('b', 'a', 1, 70, 6, 4, 30, 0)"
        )
    stored = f"cp {tmp_path}/sessions.db $XDG_DATA_HOME/opencode/opencode.db"
    assignment = cli("opencode", f"{stored}; {DELEGATING}")
    agents.run(assignment)

    assert assignment.usage == Usage(pytest.approx(1.01125), 3100, 160)


@pytest.mark.parametrize("stored", ["true", "echo damaged > $XDG_DATA_HOME/opencode/opencode.db"])
def test_subagents_that_cannot_be_counted_leave_the_cost_partly_unknown(cli, stored):
    assignment = cli("opencode", f"{stored}; {DELEGATING}")

    assert agents.run(assignment) is None
    assert assignment.usage == Usage(pytest.approx(0.01125), 3000, 150, partial=True)
    assert "cost more than is shown" in assignment.log.text()


def test_a_model_without_a_price_among_others_leaves_the_cost_partly_unknown(cli):
    used = {"input_tokens": 1000, "total_tokens": 1050, "cached": 0}
    stats = {"models": {"gemini-2.5-pro": used, "unheard-of": used}}
    assignment = cli("gemini", printing({"type": "result", "stats": stats}))

    assert agents.run(assignment) is None
    assert assignment.usage == Usage(pytest.approx(listed("gemini-2.5-pro", 1000, 50)), 2000, 100, True)


def test_a_first_request_that_is_rejected_costs_nothing(cli):
    failed = {"type": "turn.failed", "error": {"message": "Request too large"}}
    assignment = cli("codex", printing(failed) + "exit 1")

    assert (agents.run(assignment).outcome, assignment.usage.dollars) == (Outcome.FAILED, 0)


@pytest.mark.parametrize(
    ("sample", "outcome", "cause"),
    [
        *[(f"{preset}-auth-failure", Outcome.BROKEN, REFUSED) for preset in PRESETS],
        *[(f"{preset}-rate-limit", Outcome.OUTAGE, LIMITED) for preset in PRESETS],
    ],
)
def test_a_refusal_by_the_provider_is_no_failure_of_the_work(replay, sample, outcome, cause):
    assignment = replay(sample)
    ending = agents.run(assignment)
    assert (ending.outcome, ending.cause, assignment.usage.dollars) == (outcome, cause, 0)
    assert (PRESETS[assignment.spec.preset].sign_in in ending.reason) == (outcome == Outcome.BROKEN)


@pytest.mark.parametrize(
    ("sample", "spec", "cause", "dollars"),
    [
        ("claude-max-budget", {}, "Passed max_cost", 0.005),
        ("claude-max-turns", {}, "Passed its turns", 0.0075),
        ("gemini-max-turns", {}, "Passed its turns", listed("gemini-2.5-pro", 3000, 150)),
        ("opencode-success", {"max_cost": 0.005}, "Passed max_cost", 0.01125),
        ("codex-success", {"max_tokens": 2099}, "Passed max_tokens", None),
    ],
)
def test_passing_a_limit_fails_the_attempt_and_is_still_charged(replay, sample, spec, cause, dollars):
    assignment = replay(sample, **spec)
    ending = agents.run(assignment)
    assert (ending.outcome, ending.cause) == (Outcome.FAILED, cause)
    assert assignment.usage.dollars == pytest.approx(dollars)


def test_a_cli_that_keeps_retrying_a_refused_key_is_ended(cli):
    assignment = cli("claude", f"head -4 '{SAMPLES}/claude-auth-failure.jsonl'; sleep 600")
    assert agents.run(assignment).cause == REFUSED
    assert not assignment.stop.why


def test_a_cli_may_ride_out_a_blip(cli):
    script = f"head -2 '{SAMPLES}/claude-rate-limit.jsonl'; cat '{SAMPLES}/claude-success.jsonl'"
    assert agents.run(cli("claude", f"{script}; {script}; {script}")) is None


def test_a_cli_with_paid_turns_waits_out_a_longer_outage(cli):
    success = f"'{SAMPLES}/claude-success.jsonl'"
    limited = {"type": "system", "subtype": "api_retry", "error": "rate_limit", "error_status": 429}
    for delay, outcome in [(30_000, None), (3_600_000, Outcome.OUTAGE)]:
        retries = printing(*[limited | {"retry_delay_ms": delay}] * 5)
        ending = agents.run(cli("claude", f"head -3 {success}\n{retries}tail -n +4 {success}"))
        assert (ending and ending.outcome) == outcome


def test_codex_may_reconnect_until_it_falls_back_to_https(cli):
    said = [f"Reconnecting... {n}/5 (stream disconnected before completion)" for n in range(2, 6)]
    retries = printing(*({"type": "error", "message": message} for message in said))
    assert agents.run(cli("codex", f"{retries}cat '{SAMPLES}/codex-success.jsonl'")) is None


def failing_codex(cli, message):
    return agents.run(
        cli("codex", printing({"type": "turn.failed", "error": {"message": message}}) + "exit 1")
    )


def test_an_empty_account_stops_a_cli_and_a_usage_limit_pauses_it_until_its_reset(cli):
    assert failing_codex(cli, "Your workspace is out of credits.").outcome == Outcome.BROKEN
    reset = time.strftime("%b %-dth, %Y %-I:%M %p", time.localtime(time.time() + 2 * 86400))
    ending = failing_codex(cli, f"You've hit your usage limit. Try again at {reset}.")
    assert (ending.outcome, ending.retry_after) == (Outcome.OUTAGE, pytest.approx(2 * 86400, abs=3800))


def test_a_cli_that_exits_0_after_half_a_reply_is_unfinished(cli):
    broke = {"type": "error", "severity": "error", "message": "Invalid stream"}
    ending = agents.run(cli("gemini", printing(broke, {"type": "result", "status": "error"})))
    assert (ending.outcome, ending.reason) == (Outcome.FAILED, "The reply was unfinished. Invalid stream")
    cut = f"""sed 's/"reason":"stop"/"reason":"length"/' '{SAMPLES}/opencode-success.jsonl'"""
    assert agents.run(cli("opencode", cut)).cause == "The reply was unfinished"


def test_a_clouds_variables_reach_claude_only_with_its_switch(monkeypatch):
    spec = AgentSpec(preset="claude")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    assert "AWS_SECRET_ACCESS_KEY" not in for_agent(spec)
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    assert for_agent(spec).items() >= {("CLAUDE_CODE_USE_BEDROCK", "1"), ("AWS_SECRET_ACCESS_KEY", "dummy")}


def test_a_key_that_pays_in_place_of_a_login_is_announced(cli):
    assignment = cli("claude", "", environ={"ANTHROPIC_API_KEY": "dummy-key"})
    assert who_pays(assignment.spec, assignment.env) == ""
    login = PRESETS["claude"].login(assignment.env)
    login.parent.mkdir(parents=True)
    login.touch()
    agents.run(assignment)
    assert assignment.log.text().startswith("The account behind ANTHROPIC_API_KEY pays for Claude Code")
    assert who_pays(AgentSpec(preset="claude", env={"ANTHROPIC_API_KEY": ""}), assignment.env) == ""


@pytest.mark.parametrize(("renews", "outcome"), [(True, Outcome.INTERRUPTED), (False, Outcome.BROKEN)])
def test_a_login_that_ran_out_during_an_attempt_is_renewed_for_the_next(cli, monkeypatch, renews, outcome):
    script = f"""login=$HOME/.claude/.credentials.json
if [ "$1" = auth ]; then {"echo renewed > $login" if renews else "false"}; exit; fi
echo '{{"claudeAiOauth": {{"expiresAt": 1}}}}' > $login; touch -d @1 $login
tail -1 '{SAMPLES}/claude-auth-failure.jsonl'; exit 1"""
    assignment = cli("claude", script)
    login = PRESETS["claude"].login(assignment.env)
    login.parent.mkdir(parents=True)
    login.touch()
    os.utime(login, (1, 1))
    for name in ("HOME", "PATH"):
        monkeypatch.setenv(name, assignment.env[name])
    assert agents.run(assignment).outcome == outcome


def test_the_reset_of_a_subscription_is_passed_on(cli):
    limit = {"status": "rejected", "resetsAt": int(time.time()) + 7200}
    script = printing({"type": "rate_limit_event", "rate_limit_info": limit})
    ending = agents.run(cli("claude", f"{script}tail -1 '{SAMPLES}/claude-rate-limit.jsonl'; exit 1"))
    assert (ending.outcome, ending.retry_after) == (Outcome.OUTAGE, pytest.approx(7200, abs=180))


def test_what_the_model_says_about_a_status_is_not_an_outage(cli):
    said = {"type": "item.completed", "item": {"type": "agent_message", "text": "status 429, rate limit"}}
    assert agents.run(cli("codex", printing(*[said] * 4) + "exit 3")).cause == "Exited with code 3"


def test_a_missing_cli_says_how_to_install_it(assign):
    assignment = assign(preset="codex", environ={"PATH": "/nonexistent"})
    ending = agents.run(assignment)
    assert ending.outcome == Outcome.BROKEN
    assert ending.reason == "The program codex was not found. Install it: npm install -g @openai/codex"
    assert agents.problem(assignment.spec, assignment.env) == ending.reason


def test_a_cli_that_rejects_its_arguments_is_a_broken_setup(cli):
    ending = agents.run(
        cli("claude", 'for a; do :; done; echo "unknown option $a" >&2; exit 1', args=["--x"])
    )
    assert (ending.outcome, ending.cause) == (Outcome.BROKEN, "Claude Code could not start")
    assert ending.reason.endswith("unknown option --x")


@pytest.mark.parametrize("preset", PRESETS)
def test_of_the_users_files_only_the_login_is_writable_and_none_is_changed(cli, tmp_path, preset):
    assignment = cli(preset, 'echo "$@"')
    login, granted = PRESETS[preset].login(assignment.env), []
    login.parent.mkdir(parents=True)
    login.write_text("{}")

    def execute(argv, *, writable, **options):
        granted.extend(writable)
        assert assignment.env[TOKEN] not in " ".join(argv)
        return assignment.execute(argv, **options)

    assert agents.run(replace(assignment, execute=execute)) is None
    assert granted == ([] if preset == "claude" else [login])
    assert [path for path in (tmp_path / "home").rglob("*") if path.is_file()] == [login]
    assert list(assignment.bench.iterdir()) == []


@pytest.mark.parametrize("preset", PRESETS)
def test_events_may_come_in_any_pieces_and_among_any_noise(assign, preset):
    noise = b'plain\n\xff\n7\nnull\n{"type": "result"}\n{"type": "error", "error": 3}\n' + b"[" * 5000 + b"\n"
    data, seen = noise + (SAMPLES / f"{preset}-success.jsonl").read_bytes(), []
    for size in (1, 7, len(data)):
        assignment = assign(preset=preset)
        transcript = Transcript(assignment, PRESETS[preset].read, "")
        for start in range(0, len(data), size):
            transcript.feed(data[start : start + size])
        seen.append((assignment.log.text(), assignment.usage))
    assert seen[0] == seen[1] == seen[2]
    assert "DONE" in seen[0][0]


def test_a_secret_is_masked_before_a_long_line_is_cut(cli):
    call = {"type": "tool_use", "tool_name": "t", "parameters": {"text": "x" * 290 + "secret-0123456789"}}
    assignment = cli("gemini", printing(call), environ={"GEMINI_API_KEY": "secret-0123456789"})
    agents.run(assignment)
    assert assignment.log.text().endswith('x***"\n')


def test_agents_with_a_login_or_key_are_found_first(cli):
    cli("claude", "")
    env = cli("codex", "", environ={"OPENAI_API_KEY": "dummy"}).env
    found = agents.found({**env, "PATH": env["PATH"].split(":")[0]})
    assert [name for name, _ in found] == ["codex", "openai", "claude"]
    assert agents.found({"PATH": "/nonexistent"}) == []


@pytest.mark.parametrize(
    ("spec", "priced"),
    [
        ({"command": "true"}, True),
        ({"preset": "claude"}, True),
        ({"preset": "codex"}, False),
        ({"preset": "codex", "model": "gpt-6.1-sol"}, True),
        ({"preset": "opencode", "model": "tiny", "base_url": "http://127.0.0.1:1"}, False),
        ({"model": "openai:tiny"}, False),
        ({"model": "openai:tiny", "prices": {"input": 0, "output": 0}}, True),
    ],
)
def test_a_cost_is_known_if_it_is_reported_listed_or_given(spec, priced):
    assert agents.priced(AgentSpec(**spec)) == priced
