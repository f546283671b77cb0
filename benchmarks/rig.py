"""A fresh Wavecard for one measurement, driven through the real command and read from its database."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil
import psycopg

from tests.support.cli import Cli
from tests.support.services import Postgres, Redis, wait_for

TRIVIAL = 'echo ok > "$WAVECARD_OUTPUT"'
CHECKS = [{"contains": "ok"}]


class Rig(Cli):
    def query(self, sql: str) -> list[Any]:
        url = self.env.get("WAVECARD_DATABASE_URL")
        with closing(
            psycopg.connect(url) if url else sqlite3.connect(self.home / "wavecard.sqlite3")
        ) as database:
            rows = database.execute(sql).fetchall()
            database.commit()
            return rows

    def spans(self) -> list[tuple[float, float]]:
        """When each attempt that is done started and ended."""
        sql = "SELECT started_at, ended_at FROM coordination_attempt WHERE outcome = 'done' ORDER BY id"
        return [(seconds(start), seconds(end)) for start, end in self.query(sql)]

    def wait_for_done(self, count: int) -> None:
        sql = "SELECT count(*) FROM coordination_attempt WHERE outcome = 'done'"
        wait_for(lambda: self.query(sql)[0][0] >= count, f"{count} orders", timeout=1800, every=0.5)


@contextmanager
def rig(postgres: Postgres | None = None, redis: Redis | None = None) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder))) as fresh:
        fresh.forking = False  # a fork would share its memory, and have its imports done
        fresh.env["WAVECARD_SANDBOX"] = "require"
        if postgres and redis:
            fresh.env |= {"WAVECARD_DATABASE_URL": postgres.new_database(), "WAVECARD_BROKER_URL": redis.url}
        fresh("status")
        yield fresh


def seconds(moment: datetime | str) -> float:
    return (
        datetime.fromisoformat(moment).replace(tzinfo=UTC) if isinstance(moment, str) else moment
    ).timestamp()


def elapsed(spans: list[tuple[float, float]]) -> float:
    return max(end for _, end in spans) - min(start for start, _ in spans)


def megabytes(pid: int) -> float:
    """PSS, which shares out the pages that processes have in common."""
    return psutil.Process(pid).memory_full_info().pss / 2**20
