"""`make bench`. It prints the figures of docs/performance.md. Name measurements to take only those."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterable
from functools import partial

import psutil

from benchmarks import card, costs, limits, replies, results, setup
from benchmarks.rig import CHECKS, TRIVIAL, Rig, elapsed, megabytes, rig, seconds
from tests.support.plans import step
from tests.support.services import Postgres, Redis, wait_for

RUNS = int(os.environ.get("RUNS", 3))
PEERS_PYTHON = os.environ.get("PEERS_PYTHON", sys.executable)  # one that has DBOS
SLEEP = f"sleep 0.5; {TRIVIAL}"


def report(what: str, figure: str) -> None:
    print(f"| {what} | {figure} |", flush=True)


def peer(name: str, url: Callable[[str], str], count: int, command: str) -> float:
    python = PEERS_PYTHON if name == "dbos" else sys.executable
    with tempfile.TemporaryDirectory() as folder:
        argv = [python, "-m", "benchmarks.peers", name, str(count), command, folder, url(folder)]
        return float(subprocess.run(argv, capture_output=True, text=True, check=True).stdout.split()[-1])


def ours(services: tuple[Postgres, Redis] | tuple[()], count: int, command: str) -> float:
    with rig(*services) as fresh:
        fresh.plan([step("a", count, checks=CHECKS)], command=command, slots=8)
        fresh("submit", "plan.json")
        fresh.start("worker", "--slots", 8) if services else fresh.start("run", "plan.json", "--port", 0)
        fresh.wait_for_done(count)
        return elapsed(fresh.spans())


def peers() -> None:
    with Postgres(durable=True) as postgres, Redis() as redis:
        contenders = {
            "Thread pool, nothing durable": partial(peer, "threads", lambda folder: ""),
            "Celery, Redis, prefork": partial(peer, "celery", lambda folder: redis.url),
            "DBOS, SQLite": partial(peer, "dbos", lambda folder: f"sqlite:///{folder}/dbos.sqlite"),
            "DBOS, PostgreSQL": partial(
                peer, "dbos", lambda folder: postgres.new_database().replace("postgres:", "postgresql:")
            ),
            "Wavecard, embedded": partial(ours, ()),
            "Wavecard, PostgreSQL and Redis": partial(ours, (postgres, redis)),
        }
        floor = 0.0
        for name, run in contenders.items():
            rate = 600 / statistics.median(run(600, TRIVIAL) for _ in range(RUNS))
            floor = floor or rate
            use = 160 * 0.5 / 8 / run(160, SLEEP)
            report(name, f"{rate:.0f} orders/s | {rate / floor:.2f} of the pool | {use:.1%} slot use")


def large_jobs() -> None:
    """Each job runs to its end. Memory and pages are measured when nine tenths are done."""
    for count in (5_000, 50_000):
        with rig() as fresh:
            fresh.plan([step("first"), step("a", count, checks=CHECKS, needs=["first"])], slots=8)
            start = time.monotonic()
            fresh("submit", "plan.json")
            report(f"Submit {count:,} orders", f"{time.monotonic() - start:.1f} s")
            server = fresh.start("serve", "--port", 0, "--no-browser")
            wait_for(fresh.items, "the first card", every=1)
            fresh.answer("accept")
            fresh.wait_for_done(count * 9 // 10)
            report(f"Worker's memory, with {count:,}", f"{megabytes(server.pid):.0f} MB")
            if count == 50_000:
                _pages(server.link())
            fresh.wait_for_done(count + 1)
            spans = fresh.spans()[1:]
            released = spans[0][0] - _decided(fresh)
            report(f"From yes to the next order, releasing {count:,}", f"{released:.2f} s")
            report(f"Time per order, of {count:,}", f"{elapsed(spans) / count * 1000:.1f} ms")
            wait_for(lambda: fresh.query("SELECT count(*) FROM coordination_item")[0][0] > 1, "the card")
            [[at]] = fresh.query("SELECT max(created_at) FROM coordination_item")
            report(f"From the last of {count:,} to its card", f"{seconds(at) - max(spans)[1]:.1f} s")
            time.sleep(10)
            report("Worker's memory, with that card up for 10 s", f"{megabytes(server.pid):.0f} MB")


def _decided(fresh: Rig) -> float:
    return seconds(fresh.query("SELECT at FROM coordination_decision ORDER BY id DESC")[0][0])


def _pages(link: str) -> None:
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor, urllib.request.ProxyHandler({}))
    base = re.sub("/sign-in/.*", "", link)
    browser.open(link).read()
    for name, path in {"Inbox": "/", "Card": "/jobs/job/waves/2/", "Job": "/jobs/job/"}.items():
        times = []
        for _ in range(21):
            start = time.monotonic()
            browser.open(base + path).read()
            times.append(time.monotonic() - start)
        report(
            f"{name} page at 50,000 orders, p95, while 8 slots run flat out",
            f"{sorted(times[1:])[18] * 1000:.0f} ms",
        )


def large_source() -> None:
    with rig() as fresh:
        fresh.plan(
            [step("a", 21, checks=CHECKS)], {f"{n % 100}/{n}.txt": str(n) for n in range(10_000)}, slots=1
        )
        fresh.run()
        took = statistics.median(end - start for start, end in fresh.spans()[1:])
        report("An attempt on a source of 10,000 files, after the slot's first", f"{took * 1000:.0f} ms")


def waiting() -> None:
    with rig() as fresh:
        fresh.plan([step("a"), step("b", needs=["a"])])
        run = fresh.start("run", "plan.json", "--port", 0, "--no-browser")
        run.expect("Card for wave 1")
        process = psutil.Process(run.pid)
        time.sleep(2)
        cpu = process.cpu_percent(interval=15)
        report("Idle, embedded", f"{megabytes(run.pid):.0f} MB, {cpu:.1f}% of a core")
        fresh.answer("accept")
        fresh.wait_for_done(2)
        report("From yes to the next order", f"{fresh.spans()[1][0] - _decided(fresh):.2f} s")


def connections() -> None:
    with Postgres() as postgres, Redis() as redis, rig(postgres, redis) as fresh:
        fresh.plan([step("a", 200)], command=f"sleep 20; {TRIVIAL}", slots=200)
        fresh("submit", "plan.json")
        for _ in range(3):
            fresh.start("worker", "--slots", 67)
        sql = """SELECT (SELECT count(*) - 1 FROM pg_stat_activity WHERE datname = current_database()),
                 count(*) FILTER (WHERE outcome = 'running'), count(*) FILTER (WHERE outcome = 'done')
                 FROM coordination_attempt"""
        seen = [fresh.query(sql)[0]]
        wait_for(
            lambda: seen.append(fresh.query(sql)[0]) or seen[-1][2] == 200, "200 orders", 300, every=0.25
        )
        most, running, _ = map(max, zip(*seen, strict=True))
        report(f"{running} slots of sleeping agents on 3 workers", f"at most {most} database connections")


def shapes() -> None:
    subprocess.run([sys.executable, "-m", "benchmarks.shapes", "shapes"], check=True)


def settling() -> None:
    subprocess.run([sys.executable, "-m", "benchmarks.shapes", "settling"], check=True)


def summaries() -> None:
    """Processor time: of a whole run with its agents, and of making its summaries and flags again."""
    count = 1000
    with rig() as fresh:
        fresh.plan([step("a", count, checks=CHECKS)], slots=8)
        fresh("submit", "plan.json")
        run, listing = _cpu(fresh.run), partial(fresh, "outputs", "job", "--flagged")
        fresh.query("UPDATE coordination_summary SET version = 0")
        making = _cpu(listing) - _cpu(listing)
        report("A trivial order, with its summary and its agent", f"{run / count * 1000:.1f} ms")
        report("Its summary and flags alone", f"{making / count * 1000:.2f} ms")


def _cpu(command: Callable[[], object]) -> float:
    before = sum(os.times()[2:4])
    command()
    return sum(os.times()[2:4]) - before


def reporting(measure: Callable[[], Iterable[tuple[str, str]]]) -> Callable[[], None]:
    def run() -> None:
        for what, figure in measure():
            report(what, figure)

    return run


MEASUREMENTS = {
    "peers": peers,
    "costs": reporting(costs.measure),
    "replies": reporting(replies.measure),
    "large_jobs": large_jobs,
    "shapes": shapes,
    "settling": settling,
    "large_source": large_source,
    "kept_files": reporting(setup.measure_starts),
    "waiting": waiting,
    "connections": connections,
    "card": reporting(card.measure),
    "results": reporting(results.measure_pages),
    "exports": reporting(results.measure_exports),
    "summaries": summaries,
    "limits": reporting(limits.try_each),
}

if __name__ == "__main__":
    for chosen in sys.argv[1:] or MEASUREMENTS:
        MEASUREMENTS[chosen]()
