import os
import secrets
import sys
import time
from dataclasses import dataclass

import psutil
import pytest

from workers.processes.runner import Exit, Runner, Stop, end_leftovers

ENV = {"PATH": os.defpath}

# Ignores SIGTERM, leaves its session and its parent, and writes its pid.
STUBBORN = f"""{sys.executable} -I -S -c '
import os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
if os.fork(): os._exit(0)
os.setsid()
open("pid.part", "w").write(str(os.getpid())); os.rename("pid.part", "pid")
time.sleep(120)'; until [ -e pid ]; do sleep 0.01; done"""


@dataclass
class Ran:
    exit: Exit
    out: str
    err: str


def until(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def pid_in(folder):
    until((folder / "pid").exists)
    return int((folder / "pid").read_text())


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def marker():
    yield (marker := secrets.token_hex(8))
    end_leftovers(marker)


@pytest.fixture
def runner(marker, monkeypatch):
    monkeypatch.setattr("workers.processes.runner.LONGEST_GRACE", 0.2)
    yield (runner := Runner(120, marker))
    runner.close()


@pytest.fixture
def sh(runner, tmp_path):
    def sh(command, *, runner=runner, **options):
        out, err = bytearray(), bytearray()
        argv = ["sh", "-c", command] if isinstance(command, str) else command
        defaults = {"cwd": tmp_path, "env": ENV, "stop": Stop(), "sandbox": None}
        ended = runner.run(argv, **defaults | {"on_stdout": out.extend, "on_stderr": err.extend} | options)
        return Ran(ended, out.decode(), err.decode())

    return sh
