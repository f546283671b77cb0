"""Wavecard's processes on one database, each with a home of its own, as on separate machines."""

import json
import sqlite3
import sys
import urllib.request
from contextlib import closing
from pathlib import Path
from urllib.parse import urljoin

import psycopg

from tests.support.cli import COMMAND
from tests.support.services import wait_for

CELERY = str(Path(sys.executable).with_name("celery"))
PATIENCE = 120  # seconds, for a machine that is overloaded


class Team:
    """Without a database and a broker it is the embedded stack, where processes share the home."""

    def __init__(self, cli, database_url=None, redis=None):
        self.cli, self.database_url, self.redis = cli, database_url, redis
        cli.env |= {"WAVECARD_SECRET_KEY": "0123456789abcdef" * 2}
        if database_url:
            cli.env |= {"WAVECARD_DATABASE_URL": database_url, "WAVECARD_BROKER_URL": redis.url}

    def home(self, machine):
        return self.cli.home.with_name(machine) if self.database_url else self.cli.home

    def worker(self, machine="one", slots=2, queues=None, **env):
        options = ["--queues", queues] if queues else []
        return self.start(machine, [COMMAND, "worker", "--slots", str(slots), *options], env)

    def celery(self, machine="one", slots=2, queues=None, **env):
        options = ["--concurrency", str(slots), *(["-Q", queues] if queues else [])]
        return self.start(machine, [CELERY, "-A", "workers", "worker", *options], env)

    def start(self, machine, argv, env):
        cli = self.cli
        env = cli.env | {"WAVECARD_HOME": str(self.home(machine))} | env
        env.pop("DJANGO_SETTINGS_MODULE", None)
        return cli.background(argv, env, f"-{machine}")

    def serve(self, **env):
        return self.cli.start("serve", "--port", 0, "--no-browser", **env)

    def name_of(self, worker):
        """Waits until it has checked in."""

        def row():
            assert worker.process.poll() is None, worker.output
            return self.sql(f"SELECT name FROM coordination_worker WHERE pid = {worker.pid}")

        return until(row, "a worker to check in")[0][0]

    def sql(self, statement):
        if self.database_url:
            opened = psycopg.connect(self.database_url)
        else:
            opened = sqlite3.connect(self.cli.home / "wavecard.sqlite3", timeout=60)
        with closing(opened) as connection:
            cursor = connection.execute(statement)
            rows = cursor.fetchall() if cursor.description else []
            connection.commit()
            return rows

    def outcomes(self):
        return [row[0] for row in self.sql("SELECT outcome FROM coordination_attempt ORDER BY id")]

    def finish(self):
        unfinished = "SELECT name FROM coordination_job WHERE finished_at IS NULL"
        until(lambda: not self.sql(unfinished), "the jobs to finish")


def until(condition, what):
    return wait_for(condition, what, PATIENCE, every=0.2)  # a look may cost PostgreSQL a new process


def fetch(server, path, token="", body=None):
    """Gives the status and the text."""
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"} if token else {}
    url = urljoin(server.expect(r"Dashboard: (\S+)\n", PATIENCE)[1], path)
    request = urllib.request.Request(url, body and json.dumps(body).encode(), headers)
    try:
        response = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            request, timeout=PATIENCE
        )
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read().decode()
