"""Real PostgreSQL, PgBouncer and Redis servers, on free loopback ports."""

import glob
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import pytest
import redis


def need(program):
    """Its path. Without it a test is skipped, except under CI, where that would hide it for good."""
    debian = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
    if path := shutil.which(program, path=os.pathsep.join([os.environ["PATH"], *debian, "/usr/sbin"])):
        return path
    if os.environ.get("CI") == "true":
        pytest.fail(f"{program} is not installed")
    return pytest.skip(f"{program} is not installed")


def find_chromium():
    """The headless shell, where there is one: it has no windows to draw, so a page costs far less."""
    return shutil.which("chromium-headless-shell") or need("chromium")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, what="the condition", timeout=60, every=0.05):
    """Gives the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Waited {timeout} s for {what}"
        time.sleep(every)
    return value


class Postgres:
    def __init__(self, durable=False):
        self.fsync = "on" if durable else "off"
        self.bin = Path(need("initdb")).resolve().parent
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="wavecard-postgres-"))
        self.as_user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid}
        self._run(
            "initdb", "--username=wavecard", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"
        )

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -c unix_socket_directories= -c fsync={self.fsync}"
        self._run("pg_ctl", "start", "--wait", f"--log={self.folder}/log", f"--options={options}")

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, name="postgres"):
        return f"postgres://wavecard@127.0.0.1:{self.port}/{name}"

    def new_database(self, like="template1"):
        name = f"wavecard_{secrets.token_hex(4)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {like}")
        return self.url(name)

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(statement)

    def _run(self, program, *arguments):
        argv = [self.bin / program, f"--pgdata={self.folder}/data", *arguments]
        done = subprocess.run(argv, cwd=self.folder, capture_output=True, text=True, **self.as_user)
        assert done.returncode == 0, done.stdout + done.stderr

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


class PgBouncer:
    """In transaction mode. It resets a session after each transaction, so whatever leans on one fails."""

    def __init__(self, postgres):
        self.program, self.postgres, self.port = need("pgbouncer"), postgres, free_port()

    def url(self, direct):
        return direct.replace(f":{self.postgres.port}/", f":{self.port}/")

    def __enter__(self):
        config = self.postgres.folder / f"pgbouncer-{self.port}.ini"
        config.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres.port} user=wavecard\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_reset_query_always = 1\n"
        )
        self.process = subprocess.Popen([self.program, "--quiet", config], **self.postgres.as_user)
        wait_for(lambda: listening(self.port), "PgBouncer")
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


class Redis:
    def __init__(self):
        self.program = need("redis-server")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis(host="127.0.0.1", port=self.port)

    def start(self):
        argv = [self.program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self.process = subprocess.Popen(argv, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        wait_for(lambda: listening(self.port), "Redis")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
