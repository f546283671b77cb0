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

import django

RUNS = int(os.environ.get("RUNS", 3))
WAVE = int(os.environ.get("WAVE", 50_000))
SIZES = {"chain of steps": 15, "files, then their folder": 30}
USUAL_SIZE = 33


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


def settling() -> Iterator[tuple[str, str]]:
    """A large wave, which a second wave needs. Its last hand-in and the yes are one transaction each."""
    from coordination.actions import answers, claims
    from coordination.actions.hand_in import hand_in, hand_in_all
    from tests.support.plans import step

    with submitted([step("a", WAVE), step("b", needs=["a"])], slots=500) as line:
        for left in range(WAVE - 1, 0, -500):
            claimed = claims.claim(line.claimant, min(left, 500))
            hand_in_all({c.attempt.pk: line.work_of(c, cost=0.01) for c in claimed})
        last = line.claim()
        work = line.work_of(last)
        with (watch := Stopwatch())():
            hand_in(last.attempt.pk, work)
        yield f"The last hand-in of a wave of {WAVE:,}, up to its card", f"{watch.seconds:.2f} s"
        item = line.item("accept")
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
