"""What scheduling costs in jobs of several shapes, in processor time. It plays the worker in this process."""

import gc
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import django

RUNS = int(os.environ.get("RUNS", 3))
WAVE = int(os.environ.get("WAVE", 50_000))
SIZES = {"chain of steps": 15, "files, then their folder": 30}
USUAL_SIZE = 33
FIRST_COPY = 10  # past the ids and positions that the plan's own orders take


class Stopwatch:
    """Adds up this thread's processor time, which on SQLite includes the database's."""

    def __init__(self) -> None:
        self.seconds = 0.0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        start = time.thread_time()
        yield
        self.seconds += time.thread_time() - start


@contextmanager
def submitted(steps: list[Any], **keys: Any) -> Iterator[Any]:
    from tests.support.line import Line

    with tempfile.TemporaryDirectory() as folder:
        line = Line(Path(folder))
        line.submit(steps, name=f"job-{time.time_ns()}", **keys)
        yield line


def shapes() -> Iterator[tuple[str, str]]:
    from tests.support.shapes import SHAPES, run

    def milliseconds(shape: str, size: int) -> float:
        with submitted(SHAPES[shape](size)) as line:
            orders = run(line, watch := Stopwatch())
        return watch.seconds / orders * 1000

    for shape in SHAPES:
        size = SIZES.get(shape, USUAL_SIZE)
        runs = [(milliseconds(shape, size), milliseconds(shape, 10 * size)) for _ in range(RUNS)]
        small, large = map(min, zip(*runs, strict=True))
        yield f"{shape.capitalize()}, {size}", f"{small:.1f} ms | {large:.1f} ms | {large / small:.2f}"


def _copy_row(table: str, pk: int, count: int, **own: str) -> None:
    """Inserts copies of a row. `own` has the SQL for the columns that differ, in terms of a new id `n`."""
    from django.db import connection

    with connection.cursor() as cursor:
        names = [column.name for column in connection.introspection.get_table_description(cursor, table)]
        values = ", ".join(own.get(name, f'"{name}"') for name in names)
        numbers = f"SELECT {FIRST_COPY} UNION ALL SELECT n + 1 FROM ids LIMIT {count}"
        rows = f"SELECT {values} FROM ids, {table} WHERE id = {pk}"
        cursor.execute(f"WITH RECURSIVE ids(n) AS ({numbers}) INSERT INTO {table} {rows}")


@contextmanager
def nearly_settled() -> Iterator[Any]:
    """Makes a large wave with one order left, which a second wave needs.

    The done orders are copies of one that has run, since handing each in would take minutes.
    """
    from django.db import transaction
    from django.db.models import F

    from coordination.models import Job
    from tests.support.plans import step

    with submitted([step("a", 2), step("b", needs=["a"])]) as line:
        line.finish(first := line.claim(), cost=0.01)
        attempt, copies = first.attempt, WAVE - 2
        with transaction.atomic():
            own = {"id": "n", "latest_id": "n", "position": "n", "key": "'a/' || n"}
            _copy_row("coordination_order", attempt.order_id, copies, **own)
            _copy_row("coordination_attempt", attempt.pk, copies, id="n", order_id="n")
            Job.objects.filter(pk=attempt.job_id).update(seq=F("seq") + 2 * copies)  # their events
        yield line


@contextmanager
def transactions() -> Iterator[list[float]]:
    """Yields a list that gets each transaction's processor time."""
    from django.db import connection

    times: list[float] = []
    commit, began = connection.commit, 0.0

    def note_start(execute: Any, sql: str, *rest: Any) -> Any:
        nonlocal began
        began = time.thread_time() if sql.startswith("BEGIN") else began
        return execute(sql, *rest)

    def note_end() -> None:
        commit()
        times.append(time.thread_time() - began)

    with connection.execute_wrapper(note_start), mock.patch.object(connection, "commit", note_end):
        yield times


def settling() -> Iterator[tuple[str, str]]:
    """How long the end of a large wave holds the lock: for its last hand-in, its card and the yes."""
    from coordination import advance
    from coordination.actions import answers
    from coordination.actions.hand_in import hand_in

    with nearly_settled() as line:
        last = line.claim()
        work = line.work_of(last)
        with (watch := Stopwatch())():
            hand_in(last.attempt.pk, work)
        yield f"The last hand-in of a wave of {WAVE:,}", f"{watch.seconds:.2f} s"
        with (watch := Stopwatch())(), transactions() as held:
            advance.put_up_cards(line.job)
        yield "Storing its batch and its sample", f"{held[0]:.2f} s"
        yield "The pass after that", f"{held[1]:.2f} s"
        yield "Storing its card", f"{held[2]:.2f} s"
        yield "Working both out, without the lock", f"{watch.seconds - sum(held):.2f} s"
        item = line.item("accept")
        assert item.count == WAVE
        with (watch := Stopwatch())():
            answers.answer(item.pk, "yes", "owner")
        yield "The yes that approves them", f"{watch.seconds:.2f} s"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        for name in ("WAVECARD_DATABASE_URL", "WAVECARD_BROKER_URL"):
            os.environ.pop(name, None)
        os.environ.update(WAVECARD_HOME=home, DJANGO_SETTINGS_MODULE="dashboard.settings")
        gc.set_threshold(50_000)  # as the command does
        django.setup()
        from coordination.maintenance.upgrades import ensure_migrated

        ensure_migrated()
        for what, figure in {"shapes": shapes, "settling": settling}[sys.argv[1]]():
            print(f"| {what} | {figure} |", flush=True)
