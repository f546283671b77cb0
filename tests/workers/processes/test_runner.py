import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.workers.processes.conftest import ENV, STUBBORN, Ran, gone, pid_in, until
from workers.processes import clock
from workers.processes.runner import Exit, Runner, Stop

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def test_a_command_gets_its_input_folder_and_environment(sh, tmp_path):
    ran = sh('cat; pwd -P; echo "$WORD" >&2; exit 3', stdin=b"brief\n", env=ENV | {"WORD": "größe"})
    assert ran == Ran(Exit(3), f"brief\n{tmp_path}\n", "größe\n")


def test_a_signal_gives_a_negative_code(sh):
    assert sh("kill -9 $$").exit == Exit(-9)


def test_a_command_dies_of_a_broken_pipe_as_it_would_in_a_terminal(sh):
    assert sh("yes | head -n 1") == Ran(Exit(0), "y\n", "")


def test_large_input_and_output_flow_at_once(sh):
    assert sh("tee /dev/stderr", stdin=b"x" * 3_000_000) == Ran(Exit(0), "x" * 3_000_000, "x" * 3_000_000)


def test_input_that_is_never_read_does_not_block(sh):
    assert sh("true", stdin=b"x" * 2**20).exit == Exit(0)


@pytest.mark.parametrize(
    ("argv", "env", "said"),
    [
        (["no-such-program"], {}, "no-such-program: not found on PATH"),
        (["/dev/null"], {}, "Permission denied"),
        (["true"], {"VALUE": "a\0b"}, "null byte"),
        (["true"], {"VALUE": "\ud800"}, "not text"),
        (["true"], {"VALUE": "x" * 3_000_000}, "too long"),
    ],
)
def test_a_program_that_cannot_start_is_reported_and_the_next_one_runs(sh, argv, env, said):
    assert said in sh(argv, env=ENV | env).exit.missing
    assert sh("echo next").out == "next\n"


@linux
def test_nothing_of_the_worker_reaches_the_supervisor_or_the_command(sh, monkeypatch):
    monkeypatch.setenv("WAVECARD_SECRET_KEY", "hush")
    supervisor = psutil.Process(int(sh("echo $PPID").out))
    assert "hush" not in f"{supervisor.environ()} {sh('env').out}"
    assert sh("ls /proc/$$/fd; true").out.split() == ["0", "1", "2"]


@linux
def test_commands_leak_no_descriptors(sh):
    processes = [psutil.Process(int(sh("echo $PPID").out)), psutil.Process()]
    before = [process.num_fds() for process in processes]
    for argv in (["true"], ["/dev/null"], ["no-such-program"]) * 10:
        sh(argv)
    assert all(process.num_fds() <= count for process, count in zip(processes, before, strict=True))


@linux
def test_background_children_are_gone_when_the_command_has_exited(sh, tmp_path):
    assert sh(STUBBORN).exit == Exit(0)
    assert gone(pid_in(tmp_path))


@linux
def test_a_stop_ends_a_child_that_ignores_sigterm_and_calls_setsid(sh, tmp_path, background):
    running = background(sh, f"{STUBBORN}; sleep 120", stop=(stop := Stop()))
    pid = pid_in(tmp_path)
    stop.set("cancelled")
    assert running.result().exit == Exit(-signal.SIGTERM, "cancelled")
    assert gone(pid)


def test_a_stopped_command_may_clean_up_and_is_stopped_although_it_exits_0(sh, marker):
    stop, patient, said = Stop(), Runner(120, marker), []
    script = "trap 'echo bye; exit 0' TERM; echo ready; while :; do sleep 0.01; done"
    ran = sh(
        script, runner=patient, stop=stop, on_stdout=lambda data: (said.append(data), stop.set("cancelled"))
    )
    patient.close()
    assert (ran.exit, b"".join(said)) == (Exit(0, "cancelled"), b"ready\nbye\n")


def test_a_command_that_floods_its_output_still_times_out(sh):
    assert sh("yes", stop=Stop(0.1), on_stdout=len).exit.stopped == "timeout"


def test_nothing_starts_once_the_stop_is_set(sh, tmp_path):
    assert sh("touch started", stop=Stop(0)).exit.stopped == "timeout"
    assert not (tmp_path / "started").exists()


def test_only_a_renewal_resets_the_lease_timer(sh, marker):
    runner = Runner(1, marker)
    assert sh("sleep 120", runner=runner).exit.stopped == "lease"
    assert sh("echo ran", runner=runner) == Ran(Exit(-signal.SIGTERM, "lease"), "", "")
    runner.renew()
    assert sh("echo ran", runner=runner).out == "ran\n"
    runner.close()


def test_renewals_keep_a_command_alive_past_the_lease(sh, marker, background):
    runner = Runner(2, marker)
    running = background(sh, "sleep 1.5", runner=runner)
    until(lambda: runner.renew() or running.done())
    runner.close()
    assert running.result().exit == Exit(0)


def paused(shell):
    """A shell that has just forked waits for its child instead."""
    with suppress(psutil.NoSuchProcess):
        return any(each.status() == psutil.STATUS_STOPPED for each in [shell, *shell.children()])


def test_a_command_is_paused_while_its_lease_is_in_doubt(sh, runner, tmp_path, background):
    running = background(sh, "echo $$ > p; mv p pid; until [ -e go ]; do sleep 0.02; done")
    shell = psutil.Process(pid_in(tmp_path))

    runner.renew(clock.now() - 3600)  # as the last renewal looks after a suspend
    until(lambda: paused(shell))
    (tmp_path / "go").touch()
    runner.renew()

    assert running.result().exit == Exit(0)


def test_a_paused_command_whose_order_is_gone_never_runs_again(sh, runner, tmp_path, background):
    stop = Stop()
    command = "trap 'touch ran' TERM CONT; echo $$ > p; mv p pid; while :; do sleep 0.02; done"
    running = background(sh, command, stop=stop)
    shell = psutil.Process(pid_in(tmp_path))

    runner.renew(clock.now() - 3600)
    until(lambda: paused(shell))
    stop.set("cancelled")

    assert running.result().exit == Exit(-signal.SIGKILL, "cancelled")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_the_death_of_the_supervisor_ends_its_command_and_no_other(sh, tmp_path, marker, background, number):
    (other := tmp_path / "other").mkdir()
    neighbour = Runner(120, marker)
    beside = background(sh, "echo $$ > p; mv p pid; exec sleep 120", runner=neighbour, cwd=other)
    supervisor = int(sh("echo $PPID").out)
    running = background(sh, f"echo $$ > shell; {STUBBORN}; exec env -i sleep 120")
    pid, spared = pid_in(tmp_path), pid_in(other)

    os.kill(supervisor, number)

    assert running.result().exit.stopped == "supervisor"
    assert [gone(pid), gone(int((tmp_path / "shell").read_text())), gone(spared)] == [True, True, False]
    assert sh("echo again").out == "again\n"
    neighbour.close()
    assert beside.result().exit.stopped == "supervisor"
    assert gone(spared)


def test_a_frozen_supervisor_cannot_outlast_a_stop(sh, tmp_path, background, monkeypatch):
    supervisor = int(sh("echo $PPID").out)
    monkeypatch.setattr("workers.processes.runner.PATIENCE", 0.1)
    running = background(sh, f"{STUBBORN}; sleep 120", stop=(stop := Stop()))
    pid = pid_in(tmp_path)
    os.kill(supervisor, signal.SIGSTOP)
    stop.set("cancelled")
    assert running.result().exit.stopped == "supervisor"
    assert gone(pid)
    assert gone(supervisor)


def test_an_error_in_a_callback_leaves_no_process(sh, tmp_path):
    def fail(data):
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        sh("echo $$ > pid; echo hello; sleep 120", on_stdout=fail)
    assert gone(pid_in(tmp_path))
    assert sh("true").exit == Exit(0)


def test_the_first_cause_of_a_stop_wins():
    stop, late, calls = Stop(), Stop(0), []
    with stop.on_set(lambda: calls.append("left before")):
        assert (stop.wait(0), stop.why, stop.remaining()) == (False, "", None)
    with stop.on_set(lambda: calls.append("during")):
        threading.Thread(target=stop.set, args=["cancelled"]).start()
        assert stop.wait()
        stop.set("again")
    with stop.on_set(lambda: calls.append("after")):
        late.set("cancelled")
    assert (stop.why, late.why, calls) == ("cancelled", "timeout", ["during", "after"])


def test_waiting_for_a_stop_ends_with_its_timeout():
    assert Stop(0.01).wait(120)
