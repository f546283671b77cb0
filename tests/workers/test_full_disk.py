"""A disk that is really full: a small one, mounted where the machine allows that."""

import os
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from tests.support.plans import step
from tests.support.team import Team, until

pytestmark = pytest.mark.timeout(600)

WRITE = 'echo ok > "$WAVECARD_OUTPUT"'
START = 'echo start >> "$OUT/log"'
HOLD = 'until [ -e "$OUT/go" ]; do sleep 0.1; done'


class Disk:
    def __init__(self, path, megabytes):
        self.path = path
        path.mkdir(exist_ok=True)
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", path]
        if subprocess.run(command, capture_output=True).returncode:
            pytest.skip("This account cannot mount a small disk")

    def fill(self):
        with suppress(OSError), open(self.path / "filler", "ab", buffering=0) as file:
            while True:
                file.write(bytes(65536))

    def enlarge(self):
        subprocess.run(["mount", "-o", "remount,size=2g", self.path], check=True)

    def close(self):
        subprocess.run(["umount", "--lazy", self.path], check=True)


@pytest.fixture
def mount(cli):
    disks = []
    yield lambda *arguments: disks.append(Disk(*arguments)) or disks[-1]
    cli.close()
    for disk in disks:
        disk.close()


@pytest.fixture
def disk(cli, mount):
    """Holds the whole home: the workbenches, the cache and SQLite."""
    return mount(cli.home, 40)


def run(cli, **env):
    return cli.start("run", "plan.json", "--port", 0, "--no-browser", **env)


def release(cli, count=1):
    until(lambda: len(cli.lines("log")) == count, "the agents to start")
    (cli.outside / "go").touch()


def outcomes(cli, key="a"):
    return [attempt["outcome"] for attempt in cli.attempts(key)]


def test_an_output_with_no_room_for_its_copy_waits_and_its_agent_runs_once(cli, disk):
    command = f'{START}; head -c 22000000 /dev/urandom > "$WAVECARD_OUTPUT"'
    cli.plan([step("a")], command=command, attempts=1, approve="auto")
    running = run(cli)
    running.expect("is full. a keeps its work, and waits for room")
    until(lambda: "The disk is full on" in cli("status", "job").stdout, "the status to say so")
    running.process.send_signal(signal.SIGINT)
    running.expect("press Ctrl-C again to stop")
    disk.enlarge()

    assert running.wait() == 0
    assert (cli.lines("log"), outcomes(cli)) == (["start"], ["done"])


def test_agents_that_finish_on_a_disk_that_is_full_for_longer_than_a_lease_run_once(cli, disk):
    checks = [{"run": 'cp "$WAVECARD_OUTPUT" "$TMPDIR/copy"'}]
    hold = f'if [ "$WAVECARD_VAR_N" = 4 ]; then {HOLD.replace("go", "later")}; else {HOLD}; fi'
    cli.plan([step("a", 4, checks=checks)], command=f"{WRITE}; {START}; {hold}", attempts=1, approve="auto")
    running = run(cli, WAVECARD_LEASE="3")
    until(lambda: len(cli.lines("log")) == 4, "the agents to start")
    Team(cli).sql("PRAGMA wal_checkpoint(TRUNCATE)")  # so that not even a lease can be renewed
    disk.fill()
    release(cli, 4)
    running.expect("The database's disk is full")
    time.sleep(4)
    assert "disk is full" in cli("status", "job").stdout
    disk.enlarge()
    (cli.outside / "later").touch()

    assert running.wait() == 0
    assert cli.lines("log") == ["start"] * 4
    assert Team(cli).outcomes() == ["done"] * 4


def test_a_recheck_with_no_room_for_its_clean_tree_is_repeated_alone(cli, mount):
    disk = mount(cli.home / "work", 8)
    fill = f'head -c 9000000 /dev/zero >> "{disk.path}/filler"'
    check = f'echo check >> "$OUT/checks"; [ -e "$OUT/full" ] || {{ rm a.txt; {fill}; touch "$OUT/full"; }}'
    cli.plan([step("a", checks=[{"run": check}])], command=f"{START}; {WRITE}", attempts=1, approve="auto")
    running = run(cli, WAVECARD_SANDBOX="off")
    running.expect("waits for room")
    disk.enlarge()

    assert running.wait() == 0
    assert (cli.lines("log"), cli.lines("checks")) == (["start"], ["check", "check"])
    assert cli.exported() == {"a.txt": "ok\n"}


def test_an_agent_that_cannot_fit_runs_twice_and_then_a_person_is_told_why(cli, disk):
    cli.plan([step("a")], command=f'{START}; head -c 50000000 /dev/zero > "$WAVECARD_OUTPUT"', attempts=1)
    ran = cli.run()

    assert "The agent of a has to run again. Its worker's disk was full." in ran.stderr
    assert outcomes(cli) == ["interrupted", "unread"]
    assert "disk was full" in cli.items()[0]["title"]


def test_a_hand_in_waits_for_room_in_postgresql(team, postgres, mount):
    cli, disk = team.cli, mount(postgres.folder / "small", 4)
    os.chown(disk.path, postgres.folder.stat().st_uid, -1)
    postgres.execute(f"CREATE TABLESPACE small LOCATION '{disk.path}'")
    team.sql("ALTER TABLE coordination_blob SET TABLESPACE small")
    try:
        command = f'{START}; head -c 6000000 /dev/urandom > "$WAVECARD_OUTPUT"'
        cli.plan([step("a")], command=command, attempts=1, approve="auto")
        worker, following = team.worker(), run(cli)
        worker.expect("The database's disk is full. a keeps its work")
        following.expect("The database's disk is full.")
    finally:
        disk.enlarge()
    team.finish()
    team.sql("ALTER TABLE coordination_blob SET TABLESPACE pg_default")
    postgres.execute("DROP TABLESPACE small")

    assert (cli.lines("log"), team.outcomes()) == (["start"], ["done"])
