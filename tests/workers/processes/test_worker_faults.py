"""A worker in a process of its own, which is killed, frozen or interrupted."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.workers.processes.conftest import STUBBORN, gone, pid_in, until
from workers.processes.runner import end_leftovers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")

WORKER = """
import os, signal, sys, threading, time
from pathlib import Path
from workers.processes.runner import Runner, Stop

signal.signal(signal.SIGINT, lambda *_: Path("interrupted").touch())
runner = Runner(2, sys.argv[1])
def renew():
    while True:
        runner.renew()
        time.sleep(0.05)
threading.Thread(target=renew, daemon=True).start()
ended = runner.run(["sh", "-c", sys.argv[2]], cwd=Path.cwd(), env={"PATH": os.defpath}, stop=Stop(),
                   sandbox=None, on_stdout=len, on_stderr=len)
print(ended.code, ended.stopped)
"""


@pytest.fixture
def worker(tmp_path, marker):
    command = f"{STUBBORN}; env -i sh -c 'touch bare; until [ -e finish ]; do sleep 0.02; done'"
    argv = [sys.executable, "-c", WORKER, marker, command]
    with subprocess.Popen(argv, cwd=tmp_path, stdout=subprocess.PIPE, text=True, process_group=0) as process:
        until((tmp_path / "bare").exists)
        process.family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        yield process
        process.kill()


def test_nothing_survives_kill_9_of_the_worker(worker, tmp_path):
    assert pid_in(tmp_path) in worker.family
    worker.kill()
    until(lambda: all(map(gone, worker.family)))


def test_the_command_of_a_frozen_worker_is_ended(worker, tmp_path):
    worker.send_signal(signal.SIGSTOP)
    until(lambda: gone(pid_in(tmp_path)))
    worker.send_signal(signal.SIGCONT)
    assert worker.stdout.read() == "-15 lease\n"


def test_ctrl_c_reaches_the_worker_alone(worker, tmp_path):
    os.killpg(worker.pid, signal.SIGINT)
    until((tmp_path / "interrupted").exists)
    (tmp_path / "finish").touch()
    assert worker.stdout.read() == "0 \n"


def test_what_a_worker_and_its_supervisor_left_is_ended_by_their_marker(worker, tmp_path, marker):
    [supervisor] = psutil.Process(worker.pid).children()
    worker.send_signal(signal.SIGSTOP)
    os.waitpid(worker.pid, os.WUNTRACED)
    supervisor.kill()
    worker.kill()

    end_leftovers(marker[:-1])
    assert not gone(pid_in(tmp_path))
    end_leftovers(marker)
    assert all(map(gone, worker.family))
