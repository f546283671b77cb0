import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from coordination.actions.by_hand import Opened
from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.plans.reading import read_plan
from dashboard.onboarding import doctor
from tests.support.plans import step, write_plan
from tests.support.work import committed
from workers.manual.corrections import correct
from workers.try_checks import try_checks
from workers.validate_plan import prepare

# `deps/run` tells one run of the command from another.
INSTALL = """set -e
    mkdir -p deps/lib lib/deps; cp deps.lock deps/version; echo nested > lib/deps/n; date +%N$$ > deps/run
    ln -s ../lib deps/relative; ln -s "$PWD/lib" deps/absolute; echo "$PWD/lib/code" > deps/path
    echo dropped > other; grep -qv bad deps.lock || { echo no such version; exit 4; }"""
SETUP = {"run": INSTALL, "keep": ["deps"]}
FILES = {"deps.lock": "1\n", "lib/code": "original\n"}
RUN = 'cp deps/run "$WAVECARD_OUTPUT"'


def written(attempt):
    return [store.text(change.after) for change in store.output(attempt.output).changes]


def test_it_runs_once_and_again_for_another_command_or_lock_file(line, work):
    runs = []
    changes = [({}, ""), ({"lib/new": "new"}, ""), ({"deps.lock": "2"}, ""), ({}, "; true")]
    line.submit([step("a")], FILES)
    for number, (files, more) in enumerate(changes):
        setup = SETUP | {"run": INSTALL + more}
        line.submit([step(f"s{number}", 2)], files, command=RUN, setup=setup, agreed=True)
        attempts = work()
        runs += [written(attempts[f"s{number}/{n}"])[0] for n in (1, 2)]
    assert [runs.index(run) for run in runs] == [0, 0, 0, 0, 4, 4, 6, 6]


def test_what_is_kept_leads_to_the_workbench_and_is_no_output(line, work):
    committed(line.folder, FILES)
    own = f'ln -s "{line.folder}/lib" deps/own'
    read = 'cat deps/relative/code deps/absolute/code deps/own/code "$(cat deps/path)"'
    checks = [{"run": f'test "$({read} | uniq)" = changed && test -f lib/deps/n -a ! -e other'}]
    command = 'echo changed > lib/code; test "$(git status --short)" = " M lib/code"'
    setup = SETUP | {"run": f"{INSTALL}; {own}"}
    line.submit([step("a", writes=["**"], checks=checks)], command=command, setup=setup, source={"git": "."})
    attempt = work()["a"]
    assert (attempt.outcome, attempt.reason, attempt.left_out) == ("done", "", None)
    assert written(attempt) == ["changed\n"]


def test_what_an_attempt_does_to_them_reaches_neither_its_recheck_nor_the_next(line, work):
    command = 'cat deps/version; echo 9 > deps/version; echo ok > "$WAVECARD_OUTPUT"'
    steps = [step("a", 2, checks=[{"run": "grep 9 deps/version"}])]
    line.submit(steps, FILES, command=command, setup=SETUP, attempts=1)
    attempts = work().values()
    assert [store.text(attempt.log) for attempt in attempts] == ["1\n", "1\n"]
    assert all("but not on a clean copy" in attempt.reason for attempt in attempts)


def test_an_output_that_changes_the_lock_file_is_checked_with_its_own(line, work):
    steps = [
        step("bad", agent="bad", writes=["deps.lock"], checks=[{"run": "true"}]),
        step("up", agent="up", writes=["deps.lock"], checks=[{"run": "grep 2 deps/version"}]),
        step("other", agent="use"),
        step("later", agent="use", needs=["up"], checks=[{"run": "grep 2 deps/version"}]),
    ]
    agents = {
        "bad": {"command": "echo bad > deps.lock"},
        "up": {"command": "echo 2 > deps.lock"},
        "use": {"command": 'cp deps/version "$WAVECARD_OUTPUT"'},
    }
    line.submit(steps, FILES, agents=agents, setup=SETUP, attempts=1)
    work()
    line.answer("accept")
    attempts = work()
    assert attempts["bad"].outcome == "failed"
    assert "no such version" in attempts["bad"].reason
    assert [written(attempts[key]) for key in ("up", "other", "later")] == [["2\n"], ["1\n"], ["2\n"]]


def test_code_that_the_installer_copied_is_installed_again(line, work):
    steps = [step("a", writes=["lib/code"], checks=[{"run": "grep original deps/lib/code"}])]
    setup = {"run": "mkdir deps; cp -r lib deps/", "keep": "deps"}
    line.submit(steps, FILES, command="echo throw > lib/code", setup=setup, attempts=1)
    assert work()["a"].cause == "The check `grep original deps/lib/code` failed"


def test_a_failure_is_one_item_with_the_log_and_uses_no_attempt(line, work, tmp_path):
    agents = {name: {"command": 'echo ok > "$WAVECARD_OUTPUT"'} for name in "xy"}
    setup = {"run": f"test -e {tmp_path}/up || {{ echo the registry is down; exit 1; }}"}
    line.submit([step("a", 2, agent="x"), step("b", agent="y")], agents=agents, setup=setup, attempts=1)
    assert [attempt.outcome for attempt in work().values()] == ["broken"]
    [item] = line.items()
    assert item.title == "The set-up failed, so 3 orders cannot start."
    assert item.detail.endswith("exited with code 1. It said:\nthe registry is down")
    (tmp_path / "up").touch()
    line.answer("outage")
    work()
    assert set(line.statuses().values()) == {"done"}


@pytest.mark.parametrize(
    ("run", "told"),
    [
        ("true", "made nothing that `keep` names: deps."),
        ("sleep 60", "took longer than the plan's `timeout` of 1 s."),
        ('ln -s "$OWN" deps', "made deps a link to your own"),
    ],
)
def test_a_dry_run_says_why_a_set_up_is_of_no_use(line, run, told):
    (line.folder / "ignored").mkdir(parents=True)
    keys = {"setup": {"run": run, "keep": "deps"}, "env": {"OWN": str(line.folder / "ignored")}}
    plan = write_plan(line.folder, [step("a")], timeout=1 if "sleep" in run else 60, **keys)
    [trial] = try_checks(prepare(plan))
    assert (trial.order, trial.fatal) == ("setup", True)
    assert told in trial.reason


def test_an_order_that_writes_in_a_kept_folder_is_not_started(line, work):
    line.submit([step("a", writes=["deps/mine"])], FILES, setup=SETUP)
    assert work()["a"].outcome == "broken"
    assert "it keeps deps, so no order can write deps/mine" in line.item("outage").detail


@pytest.mark.parametrize("pattern", ["../deps", "~/.npm", ".", "/", ".git"])
def test_only_what_lies_in_the_source_can_be_kept(line, pattern):
    with pytest.raises(BadInput, match="cannot be kept"):
        line.submit([step("a")], setup={"run": "true", "keep": pattern})


def test_wave_checks_changed_checks_and_work_by_hand_get_it_too(line, work):
    uses = {"run": 'cmp deps/run "$WAVECARD_OUTPUT" && cat "$(cat deps/path)"'}
    keys = {"command": RUN, "setup": SETUP, "wave_checks": [{"run": "cmp deps/run a/1.txt"}]}
    line.submit([step("a", 2)], FILES, **keys)
    [run] = written(work()["a/1"])
    assert [item.kind for item in line.items()] == ["accept"]
    line.submit([step("a", 2, checks=[uses])], **keys)
    assert line.statuses() == {"a/1": "done", "a/2": "done"}

    order = line.order("a/2")
    opened = Opened(order.bases, order.started)
    with pytest.raises(Refused, match="differ"):
        correct(order, {"a/2.txt": b"x" * 50}, opened, "someone")
    assert correct(order, {"a/2.txt": run.encode()}, opened, "someone")[0].outcome == "done"


def test_processes_that_start_together_share_one_run(line):
    setup = {"run": "mkdir deps; date +%N$$ > deps/run; sleep 0.3", "keep": "deps"}
    steps = [step("a", checks=[{"run": "cat deps/run; false"}])]
    submission = prepare(write_plan(line.folder, steps, setup=setup))
    with ThreadPoolExecutor(3) as pool:
        reasons = set(pool.map(lambda _: tuple(try_checks(submission)), range(3)))
    [[_, trial]] = reasons
    assert re.search(r"It said:\n\d+$", trial.reason)


WORKSPACE = {
    "package.json": '{"workspaces": ["packages/*"], "scripts": {"test": "node test.js", "types": "tsc-9"}}',
    "packages/sum/package.json": '{"name": "sum", "version": "1.0.0"}',
    "packages/sum/index.js": "module.exports = (a, b) => a + b",
    "test.js": "require('assert').equal(require('sum')(1, 2), 3)",
    ".gitignore": "node_modules\n",
}
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")


@needs_npm
@pytest.mark.slow
def test_a_workspace_package_that_was_replaced_by_throw_fails_its_check(line, work):
    codes = {"throws": "throw new Error('gone')", "works": "module.exports = (x, y) => y + x"}
    agents = {name: {"command": f'echo "{code}" > packages/sum/index.js'} for name, code in codes.items()}
    steps = [
        step(name, agent=name, writes=["packages/sum/"], checks=[{"run": "node test.js"}]) for name in codes
    ]
    setup = {"run": "npm install --offline", "keep": "node_modules"}
    line.submit(steps, WORKSPACE, agents=agents, setup=setup, attempts=1)
    attempts = work()
    assert "Error: gone" in attempts["throws"].reason
    assert attempts["works"].outcome == "done"


@needs_npm
@pytest.mark.slow
def test_doctor_and_a_dry_run_point_to_setup(line):
    checks = [
        {"run": "npm run types"},
        {"run": "node -e 'require(\"left-pad\")'"},
        {"run": "node -e 'require(\"./new\")'"},
    ]
    plan = write_plan(line.folder, [step("a", checks=checks)], WORKSPACE)
    advice = "`setup: {run: npm install, keep: [node_modules]}`"
    trials = list(try_checks(prepare(plan)))
    assert [(t.expected, advice in t.meaning) for t in trials] == [
        (False, True),
        (False, True),
        (True, False),
    ]
    [broken] = [each for each in doctor.examine(read_plan(plan)) if each.state == "broken"]
    assert advice in broken.detail


def test_each_attempt_has_tool_caches_of_its_own_and_reads_the_users_other_ones(
    line, work, tmp_path, monkeypatch
):
    for name in (".cache/uv/old", ".cache/browsers/one", ".cargo/config.toml", ".npm/shared"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CACHE_HOME", "CARGO_HOME"):
        monkeypatch.delenv(name, raising=False)
    command = """set -e
        for cache in "$UV_CACHE_DIR" "$GOCACHE" "$XDG_CACHE_HOME/new"; do mkdir "$cache"; done
        test -f "$XDG_CACHE_HOME/browsers/one" -a -f "$CARGO_HOME/config.toml"
        test -f "$npm_config_cache/shared"
        test "$PIP_CACHE_DIR" = /mine; echo ok > "$WAVECARD_OUTPUT\""""
    agents = {"script": {"command": command, "writable": ["~/.npm"]}}
    steps = [step("a", 2, checks=[{"run": 'mkdir "$XDG_CACHE_HOME/checked"'}])]
    line.submit(
        steps, {"Cargo.toml": ""}, agents=agents, env={"PIP_CACHE_DIR": "/mine"}, setup={"run": "true"}
    )
    assert [(each.number, each.outcome) for each in work().values()] == [(1, "done")] * 2
