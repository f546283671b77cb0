import json
import socket

from workers.processes import landlock, support


def doctor(cli, *arguments, code=0, **env):
    done = cli("doctor", "--json", *arguments, code=code, **env)
    assert "marker" not in done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["ok"] == (code == 0)
    return {finding["name"]: (finding["state"], finding["detail"]) for finding in report["findings"]}


def test_it_tells_what_works_without_running_an_agent_or_making_a_home(cli, install):
    install("claude")
    install("gemini")
    home = cli.folder / "new-home"
    found = doctor(cli, ANTHROPIC_API_KEY="dummy-marker", WAVECARD_HOME=str(home))
    assert {name: state for name, (state, _) in found.items()} == {
        **dict.fromkeys(["home", "database", "broker", "claude", "anthropic", "ANTHROPIC_API_KEY"], "ok"),
        **dict.fromkeys(["codex", "opencode", "openai"], "absent"),
        "gemini": "warning",
        "sandbox": "ok" if landlock.abi() else "warning",
        "strict": "warning" if support.support().gaps else "ok",
    }
    assert cli.lines("ran") == []
    assert not home.exists()


def test_a_home_that_cannot_be_made_is_broken(cli):
    (cli.outside / "file").touch()
    found = doctor(cli, code=1, WAVECARD_HOME=str(cli.outside / "file" / "home"))
    assert [name for name, (state, _) in found.items() if state == "broken"] == ["home"]


def test_having_no_agent_and_no_sandbox_is_not_broken(cli):
    before = (cli.home / "wavecard.sqlite3").read_bytes()
    said = cli("doctor", WAVECARD_SANDBOX="off").stdout
    assert "WAVECARD_SANDBOX is off" in said
    assert said.endswith("Nothing is broken.\n")
    assert (cli.home / "wavecard.sqlite3").read_bytes() == before


def test_services_that_are_down_are_broken_and_their_passwords_unseen(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"user:marker@127.0.0.1:{closed.getsockname()[1]}"
        urls = {
            "WAVECARD_DATABASE_URL": f"postgres://{place}/db",
            "WAVECARD_BROKER_URL": f"redis://{place}/0",
        }
        found = doctor(cli, code=1, **urls)
    for name in ("database", "broker"):
        assert found[name][0] == "broken"
        assert "refused" in found[name][1]


def test_a_damaged_database_is_broken(cli):
    (cli.home / "wavecard.sqlite3").write_text("Not a database. " * 100)
    assert "not a database" in doctor(cli, code=1)["database"][1]


def test_a_plans_agents_secrets_tools_and_checks_are_vetted(cli):
    agents = {
        "fine": {"command": "cat", "secrets": ["SET"]},
        "secretive": {"command": "cat", "secrets": ["UNSET"]},
        "cli": {"preset": "codex"},
        "api": {"model": "openai:x", "tools": ["chek"]},
    }
    step = {"id": "a", "agent": "fine", "task": "Do.", "writes": "a", "checks": [{"run": "no-such-lint a"}]}
    cli.plan([step], agents=agents)
    found = doctor(cli, "plan.json", code=1, SET="marker")
    broken = {name: detail for name, (state, detail) in found.items() if state == "broken"}
    causes = {
        "plan.json": "Did you mean 'check'?",
        "agent secretive": "UNSET is not set",
        "agent cli": "npm install",
        "agent api": "OPENAI_API_KEY is not set",
        "checks of a": "no-such-lint was not found",
    }
    assert broken.keys() == causes.keys()
    assert all(cause in broken[name] for name, cause in causes.items())
