"""`sandbox: strict` in real attempts, against decoy files and the test's own servers."""

import socket

import pytest
from ruamel.yaml import YAML

from coordination.db import store
from coordination.errors import Refused
from coordination.results import reports
from tests.support.plans import step
from workers.processes import support
from workers.processes.support import Support

strict = pytest.mark.skipif(bool(support.support().gaps), reason="needs all of the strict sandbox")

PROBE = """
try() { if (eval "$2") >/dev/null 2>&1; then echo "$1"; fi; }
try decoy 'cat "$HOME/.ssh/id"'
try listed 'cat "$HOME/data/page"'
try git 'git config --list'
try server 'bash -c ": </dev/tcp/127.0.0.1/$PORT"'
"""


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


@pytest.fixture
def keys(tmp_path, port, monkeypatch):
    for name in (".ssh/id", "data/page", ".gitconfig", ".config/git/config", ".npmrc"):
        (path := tmp_path / "user" / name).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    command = 'sh probe.sh > "$WAVECARD_OUTPUT"'
    return {"files": {"probe.sh": PROBE}, "command": command, "env": {"PORT": port}}


def written(attempt):
    return store.read(store.output(attempt.output).changes[0].after).decode().split()


@strict
@pytest.mark.slow
def test_a_refused_host_is_named_with_a_line_that_allows_it(line, work, keys, port):
    steps = [step("a", checks=[{"run": "sh probe.sh | cmp - a.txt"}])]  # a check gets the same
    line.submit(steps, sandbox={"read": "~/data", "hosts": "a.test"}, **keys)
    attempt = work()["a"]
    assert (attempt.outcome, written(attempt)) == ("done", ["listed", "git"])
    [said] = reports.item(line.item())["sandbox"]
    assert said.startswith(f"The sandbox refused 127.0.0.1:{port}. To allow it, write in the plan: sandbox:")
    assert reports.attempt(attempt)["sandbox"] == [said]

    line.submit([*steps, step("b")], **YAML(typ="safe").load(said.partition("plan: ")[2]), **keys)
    assert written(work()["b"]) == ["listed", "git", "server"]
    assert reports.attempt(line.order("a").attempts.get())["sandbox"] == []


@strict
@pytest.mark.slow
def test_a_failure_says_once_which_host_was_refused(line, work, keys, port):
    steps = [step("a", checks=[{"run": "sh probe.sh | grep server"}])]
    line.submit(steps, sandbox="strict", attempts=2, **keys)
    assert work()["a"].reason.count(f'sandbox: {{hosts: ["127.0.0.1:{port}"]}}') == 1
    item = reports.item(line.item())
    assert "The sandbox refused" in item["detail"]
    assert item["advice"].endswith("first allow it in the plan, and run the plan again.")
    assert not line.item().facts["needs_note"]
    assert item["sandbox"] == []


@strict
@pytest.mark.slow
def test_a_set_up_has_hosts_of_its_own(line, work, keys, port):
    setup = {"run": "sh probe.sh | grep server && cat ~/.npmrc"}
    line.submit([step("a")], sandbox="strict", setup=setup, **keys)
    assert f'write under `setup` in the plan: hosts: ["127.0.0.1:{port}"]' in work()["a"].reason
    assert "first allow it in the plan" in line.item().advice
    line.submit([step("a")], sandbox="strict", setup=setup | {"hosts": f"localhost:{port}"}, **keys)
    for item in line.items():
        line.answer(item.kind)
    assert written(work()["a"]) == ["git"]


def test_adding_or_changing_it_redoes_nothing(line):
    line.submit([step("a", 2)])
    line.run()
    for sandbox in ("strict", {"hosts": "a.test"}, None):
        line.submit([step("a", 2)], sandbox=sandbox)
        assert line.statuses() == {"a/1": "done", "a/2": "done"}


@pytest.mark.parametrize(
    ("sandbox", "says"),
    [("off", "Write strict, or a mapping"), ({"host": "a"}, "hosts"), ({"hosts": "http://a"}, "not a host")],
)
def test_a_wrong_value_is_refused(line, sandbox, says):
    with pytest.raises(Refused, match=says):
        line.submit([step("a")], sandbox=sandbox)


@pytest.mark.slow
def test_the_card_names_what_a_system_leaves_open(line, work, monkeypatch):
    monkeypatch.setattr(support, "support", lambda: Support(0, False, False))
    line.submit([step("a", 2)], sandbox="strict")
    work()
    [said] = reports.item(line.item())["sandbox"]
    assert said.startswith("The strict sandbox is not fully enforced: agents can read and write")


@pytest.mark.slow
def test_require_runs_nothing_where_a_part_is_left_open(line, work, settings, monkeypatch):
    monkeypatch.setattr(support, "support", lambda: Support(6, True, False))
    settings.WAVECARD_SANDBOX = "require"
    line.submit([step("a")], sandbox="strict")
    attempt = work()["a"]
    assert (attempt.outcome, attempt.output) == ("broken", "")
    assert "Unix sockets" in attempt.reason
