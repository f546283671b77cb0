"""Upgrades from a real install of an earlier release. `make test-upgrade` installs that, and runs these."""

import json
import os
import shutil
import signal
import subprocess
import sys
import venv
from collections import Counter
from pathlib import Path

import pytest

from tests.stored.test_stored import known
from tests.support.cli import COMMAND, Cli
from tests.support.paths import ROOT
from tests.support.plans import step
from tests.support.services import Redis, wait_for
from tests.support.team import Team, until
from tests.support.work import committed

RELEASE = Path(os.environ["WAVECARD_TEST_RELEASE"])
EARLIER = str(RELEASE / ".venv/bin/wavecard")
ITS_TESTS = ("test_examples.py", "test_the_line.py", "test_whole_jobs.py")  # these use only the command

pytestmark = pytest.mark.timeout(1800)

AGENT = """
echo "$JOB $WAVECARD_ORDER" >> "$OUT/starts"
case "$JOB $WAVECARD_ORDER" in
  "stuck a/2") [ -e "$OUT/go" ] || exit 1 ;;
  "mid-wave a/2") until [ -e "$OUT/go" ]; do sleep 0.5; done ;;
  "records a/1")
    wavecard tool record-get style
    wavecard tool record-put style --base 1 '{"tone": "plain"}' ;;
esac
echo "$JOB $WAVECARD_ORDER å" > "$WAVECARD_OUTPUT"
"""
# Each job's own keys, and the statuses of a/1, a/2, a/3 and b that the earlier release leaves it with.
JOBS = {
    "finished": ({"approve": "auto"}, "done done done done"),
    "pilot": ({}, "done waiting waiting waiting"),
    "stuck": ({"attempts": 1}, "done stuck done waiting"),
    "put-off": ({}, "done done done waiting"),
    "records": ({"records": {"style": {"data": {"tone": "any"}}}}, "done done done waiting"),
    "mid-wave": ({}, "done running ready waiting"),
}
KEYS = ["a/1", "a/2", "a/3", "b"]

SURFACE = """
import django, json, typer.main
django.setup()
from django.urls import get_resolver
from dashboard.cli.app import app

def options(command, name):
    yield from (f"{name} {option}" for each in command.params for option in each.opts if option[0] == "-")
    for word, child in getattr(command, "commands", {}).items():
        yield f"{name} {word}"
        yield from options(child, f"{name} {word}")

def routes(resolver, start):
    for each in resolver.url_patterns:
        route = start + str(each.pattern)
        yield from routes(each, route) if hasattr(each, "url_patterns") else [route]

print(json.dumps([*options(typer.main.get_command(app), "wavecard"), *routes(get_resolver(), "/")]))
"""


@pytest.fixture
def cli(tmp_path):
    """The earlier release's command, on an empty home."""
    cli = Cli(tmp_path)
    cli.command = EARLIER
    yield cli
    cli.close()


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def team(request, cli):
    if request.param == "SQLite":
        yield Team(cli)
    else:
        with Redis() as redis:
            yield Team(cli, request.getfixturevalue("postgres").new_database(), redis)


def statuses(team, job):
    rows = team.sql(
        "SELECT o.status FROM coordination_order o JOIN coordination_job j ON j.id = o.job_id "
        f"WHERE j.name = '{job}' AND o.key IN {tuple(KEYS)} ORDER BY o.key"
    )
    return " ".join(status for (status,) in rows)


def leave_jobs(team):
    """Has the earlier release leave each of JOBS in its state. Its worker is killed at work."""
    cli = team.cli
    for job, (keys, _) in JOBS.items():
        steps = [step("a", 3, **({"pilot": 1} if job == "pilot" else {})), step("b", needs=["a"])]
        plan = cli.plan(steps, command=AGENT, name=job, slots=1, env={"JOB": job}, **keys)
        cli("submit", plan.rename(plan.with_stem(job)))
    worker = cli.start("worker", "--slots", 2, WAVECARD_LEASE="20")
    for job, (_, wanted) in JOBS.items():
        until(lambda job=job, wanted=wanted: statuses(team, job) == wanted, f"{job} to be {wanted}")
    cli.answer("accept", "later", job="put-off")
    return worker


def finish(team):
    cli = team.cli
    (cli.outside / "go").touch()
    worker = cli.start("worker")

    def is_finished():
        for (item,) in team.sql("SELECT id FROM coordination_item WHERE state IN ('open', 'later')"):
            cli("answer", item, "yes", code=None)  # the worker may have replaced it meanwhile
        return not team.sql("SELECT name FROM coordination_job WHERE finished_at IS NULL")

    until(is_finished, "the jobs to finish")
    assert worker.stop() == 0


def test_jobs_in_every_state_are_finished_with_nothing_redone(team, tmp_path, migrated_home):
    cli = team.cli
    worker = leave_jobs(team)
    reports = {(name, job): cli.json(name, job) for name in ("status", "card") for job in JOBS}
    for job in JOBS:
        cli("ledger", job, tmp_path / f"ledger-{job}")
    cli("backup", tmp_path / "backup")

    cli.command = COMMAND
    assert "Stop them" in cli("status", code=1).stderr
    worker.stop(signal.SIGKILL)
    wait_for(lambda: not cli("status", code=None).returncode, "the killed worker to count as gone", 120, 3)
    del reports["status", "mid-wave"]  # its running order has been taken back
    taken_back = ["done", "ready", "ready", "waiting"]
    wait_for(lambda: list(cli.statuses("mid-wave").values()) == taken_back, "its lease to end", 120, 3)
    for (name, job), stored in reports.items():
        assert known(cli.json(name, job), stored) == stored
    finish(team)

    for job in JOBS:
        cli("run", f"{job}.json", "--until-idle", "--port", 0)  # a plan that had changed would need --yes
        assert cli.exported(job=job) == {f"{key}.txt": f"{job} {key} å\n" for key in KEYS}
        shutil.rmtree(cli.folder / "exported")
        cli("verify", job)
        cli("verify", tmp_path / f"ledger-{job}")
    once = {f"{job} {key}": 1 for job in JOBS for key in KEYS}
    assert Counter(cli.lines("starts")) == once | {"stuck a/2": 2, "mid-wave a/2": 2}
    assert cli.json("record", "records", "style") == {"version": 2, "data": {"tone": "plain"}}

    cli.command = EARLIER
    assert "newer version" in cli("status", code=1).stderr
    (before_upgrade,) = (cli.home / "backups").iterdir()
    back = {"WAVECARD_HOME": str(tmp_path / "back"), "WAVECARD_DATABASE_URL": "", "WAVECARD_BROKER_URL": ""}
    assert cli("restore", before_upgrade, **back).stdout == "Restored 6 jobs.\n"

    cli.command = COMMAND
    cli.env["WAVECARD_HOME"] = str(shutil.copytree(migrated_home, tmp_path / "restored"))
    cli.home = tmp_path / "restored"
    if team.database_url:
        team.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    cli("restore", tmp_path / "backup")
    (cli.outside / "starts").unlink()
    finish(team)
    left = {job: zip(KEYS, was.split(), strict=True) for job, (_, was) in JOBS.items()}
    not_done = [f"{job} {key}" for job in JOBS for key, status in left[job] if status != "done"]
    assert sorted(cli.lines("starts")) == sorted(not_done)


def test_its_examples_give_the_same_orders(cli):
    examples = shutil.copytree(RELEASE / "examples", cli.project / "examples")
    committed(examples / "type-hints", {})
    venv.create(examples / "type-hints/.venv", symlinks=True)
    plans, digests = sorted(examples.glob("*/plan.yaml")), []
    for cli.command in (EARLIER, COMMAND):
        for plan in plans:
            if cli.command == COMMAND:  # an unchanged plan is not compared with its job
                plan.write_text(plan.read_text() + "\nignore: [unused]\n")
            cli("submit", plan)
        digests.append(
            Team(cli).sql("SELECT id, key, digest, superseded FROM coordination_order ORDER BY id")
        )

    assert digests[0] == digests[1] != []


def test_its_commands_options_and_routes_are_all_there(cli):
    env = cli.env | {"DJANGO_SETTINGS_MODULE": "dashboard.settings"}
    earlier, now = (
        set(json.loads(subprocess.check_output([python, "-c", SURFACE], cwd=cli.project, env=env)))
        for python in (RELEASE / ".venv/bin/python", sys.executable)
    )
    assert "wavecard run --until-idle" in earlier
    assert earlier - now == set()


def test_its_own_tests_of_its_examples_and_commands_pass_with_this_command(tmp_path):
    """They are unchanged, but for the helper that starts the command."""
    copy = shutil.copytree(RELEASE, tmp_path / "release", ignore=shutil.ignore_patterns(".venv"))
    for name in ("cli.py", "forks.py"):
        shutil.copy(ROOT / "tests/support" / name, copy / "tests/support")
    files = [path for name in ITS_TESTS for path in copy.glob(f"tests/**/{name}")]

    assert files
    assert subprocess.run([sys.executable, "-m", "pytest", "-q", *files], cwd=copy).returncode == 0
