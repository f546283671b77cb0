"""Crashes, signals and cancels, judged by what the agents themselves noted."""

import signal

import psutil
import pytest

from tests.support.plans import step
from tests.support.services import wait_for

# From the fifth order on, each waits for `go`, and has a child that ignores SIGTERM in a session of its own.
AGENT = """
echo "$WAVECARD_ORDER $$" >> "$OUT/started"
alive=0
while read -r _ pid; do
    grep -qs '^State:.[RSD]' /proc/$pid/status && alive=$((alive + 1))
done < "$OUT/started"
echo $alive >> "$OUT/alive"
if [ "$WAVECARD_VAR_N" -gt 4 ] && [ ! -e "$OUT/go" ]; then
    setsid sh -c 'trap "" TERM; echo $$ >> "$OUT/children"; while :; do sleep 1; done' &
    while [ ! -e "$OUT/go" ]; do sleep 0.1; done
fi
echo ok > "$WAVECARD_OUTPUT"
"""
pytestmark = pytest.mark.skipif(not psutil.LINUX, reason="Only Linux can follow a child that calls setsid")


def survivors(cli):
    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [line for line in cli.lines("started") + cli.lines("children") if alive(int(line.split()[-1]))]


def folder(path):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in path.rglob("*") if file.is_file()}


@pytest.fixture
def running(cli):
    """In mid-wave: four orders are done, three run and three wait."""
    cli.plan([step("a", 10)], {"notes.txt": "Mine."}, AGENT, slots=3, attempts=1)
    run = cli.start("run", "plan.json", "--until-idle", "--port", 0)
    wait_for(lambda: len(cli.lines("children")) == 3, "three hanging agents")
    return run


@pytest.mark.parametrize(("number", "outcome"), [(signal.SIGKILL, "lost"), (signal.SIGINT, "released")])
def test_after_a_kill_or_ctrl_c_nothing_survives_and_the_same_command_resumes(cli, running, number, outcome):
    assert running.stop(number) == (-9 if number == signal.SIGKILL else 130)
    wait_for(lambda: not survivors(cli), "the agents to end")
    (cli.outside / "go").touch()
    cli.run(WAVECARD_LEASE="3600")

    started = [line.split()[0] for line in cli.lines("started")]
    assert {n: started.count(f"a/{n}") for n in range(1, 11)} == {n: 1 + (5 <= n <= 7) for n in range(1, 11)}
    assert {(o["status"], o["attempts"]) for o in cli.json("status", "job")["orders"]} == {("done", 1)}
    assert [attempt["outcome"] for attempt in cli.attempts("a/5")] == [outcome, "done"]
    assert max(map(int, cli.lines("alive"))) == 3
    assert [path.name for path in (cli.home / "work").iterdir() if path.is_dir()] == []


def test_resuming_at_once_after_a_kill_never_passes_the_slot_limit(cli, running):
    for supervisor in psutil.Process(running.pid).children():
        supervisor.suspend()  # so that only the next worker can end what is left
    running.stop(signal.SIGKILL)
    again = cli.start("run", "plan.json", "--until-idle", "--port", 0)
    wait_for(lambda: len(cli.lines("children")) == 6, "three new agents")

    assert (len(survivors(cli)), max(map(int, cli.lines("alive")))) == (6, 3)
    again.stop()


def test_cancel_ends_every_process_and_leaves_the_users_folder_as_it_was(cli, running):
    before = folder(cli.project)
    cli("cancel", "job", "a/5")
    wait_for(lambda: len(cli.lines("children")) == 4, "the freed slot to be used")
    cli("cancel", "job")

    assert (running.wait(), survivors(cli)) == (1, [])
    assert list(cli.statuses().values()) == ["done"] * 4 + ["cancelled"] * 6
    assert "was cancelled" in cli.run(code=1).stderr
    cli("delete", "job", "--yes")
    assert folder(cli.project) == before


def test_pause_lets_attempts_finish_and_resume_goes_on(cli, running):
    cli("pause", "job")
    (cli.outside / "go").touch()

    assert running.wait() == 0
    assert list(cli.statuses().values()) == ["done"] * 7 + ["ready"] * 3
    cli("resume", "job")
    cli.run()
    assert len(cli.lines("started")) == 10


def test_run_follows_a_job_to_its_end_while_another_process_answers(cli):
    cli.plan([step("a"), step("b", needs=["a"])])
    run = cli.start("run", "plan.json", "--no-browser", "--port", 0)
    for wave in (1, 2):
        run.expect(f"Card for wave {wave}")
        cli.answer("accept")

    assert run.wait() == 0
    assert "job is finished" in run.output
    assert "from another terminal: wavecard card job" in run.output


def test_a_submitted_job_waits_for_a_worker(cli):
    cli.plan([step("a", 3)], approve="auto")
    assert "No worker is running" in cli("submit", "plan.json").stdout
    worker = cli.start("worker", "--slots", 2)

    wait_for(lambda: cli.json("status", "job")["state"] == "finished")
    assert worker.stop() == 0
