"""The results page and its exports, on a job whose outputs are put straight into the database.

It runs itself again, as `fill` and as `pages`, so that each has a Django of its own.
"""

import gc
import json
import math
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from benchmarks.rig import Rig, rig
from tests.support.cli import COMMAND
from tests.support.plans import step

SECTORS = ["Retail", "Energy", "Transport", "Health", "Farming", "Software"]
WORDS = [
    f"{start}{end}" for start in ("ab", "ver", "ge", "über", "mit") for end in ("lauf", "sicht", "stand")
]
SENTENCES = [" ".join(random.Random(n).choices(WORDS, k=12)) for n in range(100)]
REQUESTS = 20  # of each kind


def measure_pages() -> Iterator[tuple[str, str]]:
    with rig() as fresh:
        prepare(fresh, 50_000)
        for name, figure in json.loads(_run(fresh, "pages")).items():
            yield f"{name}, p95 at 50,000 outputs", figure


def measure_exports() -> Iterator[tuple[str, str]]:
    for count in (5_000, 50_000):
        with rig() as fresh:
            prepare(fresh, count)
            for name, ending in (("extract", "xlsx"), ("extract", "csv"), ("write", "jsonl")):
                peak = _peak(
                    fresh, "export", "job", "--step", name, "--table", f"out.{ending}", "--unapproved"
                )
                yield f"Memory to export {count:,} outputs as {ending}", f"{peak:.0f} MB"


def prepare(fresh: Rig, count: int) -> None:
    extract = step("extract", each={"row": {"rows": "in.csv", "key": "id"}}, writes=["{{ row.id }}.json"])
    fresh.plan([extract, step("write", 1)], {"in.csv": "id\n0\n"})
    fresh("submit", "plan.json")
    _run(fresh, "fill", str(count))


def _run(fresh: Rig, *words: str) -> str:
    env = fresh.env | {"DJANGO_SETTINGS_MODULE": "dashboard.settings"}
    return subprocess.check_output([sys.executable, "-m", __spec__.name, *words], env=env, text=True)


def _peak(fresh: Rig, *words: str) -> float:
    """The command's largest resident size, in MB."""
    report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    code = f"{report}; import runpy; runpy.run_path({str(COMMAND)!r}, run_name='__main__')"
    said = subprocess.check_output([sys.executable, "-c", code, *words], env=fresh.env, cwd=fresh.project)
    return int(re.findall(rb"VmHWM:\s*(\d+)", said)[0]) / 1024


def _output(number: int, path: str, draw: random.Random) -> tuple[str, dict[str, Any]]:
    if not path.endswith(".json"):
        return f"{' '.join(draw.choices(SENTENCES, k=15))} Number {number} ends here.", {}
    fields = {"sector": draw.choice(SECTORS), "total": draw.randrange(32_000) / 100, "paid": number % 3 > 0}
    fields |= {"date": f"2026-05-{number % 28 + 1:02}", "reference": f"R-{number}"}
    return json.dumps(fields), fields


def _insert(pattern: Any, columns: str, rows: Iterable[Iterable[object]]) -> None:
    """Inserts copies of an instance that differ in these columns. Models would take minutes to build."""
    from django.db import connection

    own = columns.split()
    shared = [field for field in pattern._meta.concrete_fields if field.column not in own]
    same = [field.get_db_prep_save(getattr(pattern, field.attname), connection) for field in shared]
    names = [f'"{name}"' for name in [*own, *(field.column for field in shared)]]
    sql = f"INSERT INTO {pattern._meta.db_table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
    connection.connection.executemany(sql, ([*row, *same] for row in rows))


def _copy_order(first: Any, variables: list[dict[str, Any]], ids: range) -> None:
    """Replaces an order with copies that are done. A copy, its attempt and its summary share one id."""
    from coordination.db import store
    from coordination.models import Attempt, Summary, SummaryBody
    from coordination.rules.files import Change, Output
    from coordination.screening import VERSION

    draw, path = random.Random(1), first.writes[0]
    made = [_output(number, path, draw) for number in range(len(ids))]
    files = store.put_all(text.encode() for text, _ in made)
    outputs = store.put_all(Output((Change(path, None, file),)).encode() for file in files)
    first.delete()
    first.status, first.started = "done", 1
    orders = ([pk, pk, pk, f"{first.step}/{n}", json.dumps(variables[n])] for n, pk in enumerate(ids))
    _insert(first, "id latest_id position key variables", orders)
    attempts = ([pk, pk, outputs[n], draw.randrange(1, 900) / 10**5] for n, pk in enumerate(ids))
    attempt = Attempt(job=first.job, agent=first.step.agent, number=1, round=1, outcome="done")
    _insert(attempt, "id order_id output cost", attempts)

    summary = Summary(step=first.step, version=VERSION, screened=True, names=list(made[0][1]))
    summaries = ([pk, pk, made[n][0][:200], json.dumps(made[n][1])] for n, pk in enumerate(ids))
    _insert(summary, "id attempt_id start fields", summaries)
    bodies = ([pk, pk, made[n][0].casefold()] for n, pk in enumerate(ids))
    _insert(SummaryBody(measures={"filler": "x" * 400}), "id summary_id text", bodies)
    flag = {"kind": "too-short", "why": "It is short.", "severity": 50}
    Summary.objects.filter(pk__in=ids[::50]).update(flags=[flag], kinds=" too-short ", severity=50)


def fill(size: str) -> None:
    """Gives each step this many outputs, 2% of them flagged, and puts the card of the first step up."""
    from django.db import connection, transaction

    from coordination.advance import advance
    from coordination.db import store
    from coordination.db.locking import locked
    from coordination.models import Job, Order
    from coordination.rules.files import File

    count, about = int(size), "for the goods that were delivered in May"
    rows = [{"id": f"{n}", "supplier": f"Firm {n % 900}", "invoice": f"{n} {about}"} for n in range(count)]
    table = "\n".join(["id,supplier,invoice", *(",".join(row.values()) for row in rows)])
    extract, write = Order.objects.order_by("position")
    connection.connection.executescript("PRAGMA journal_mode=OFF; PRAGMA cache_size=-500000")
    with transaction.atomic():
        source = replace(store.source(extract.job), tree={"in.csv": File(store.put(table.encode()))})
        Job.objects.update(source=store.put(source.encode()))
        _copy_order(extract, [{"row": row | {"_key": row["id"]}} for row in rows], range(10, 10 + count))
        _copy_order(write, [{"n": n} for n in range(count)], range(10 + count, 10 + 2 * count))
        Order.objects.filter(step=write.step).update(approved=True)
    with locked(job := Job.objects.get()):
        advance(job, whole=False)


def _addresses(draw: random.Random) -> dict[str, str]:
    """Returns an address of each kind, with values drawn afresh."""
    number, total, table = draw.randrange(50_000), draw.randrange(0, 300, 50), "steps/extract/"
    column = draw.choice(["field.total", "field.reference", "field.sector", "var.row.supplier", "cost"])
    bars = [f"is.field.sector={draw.choice(SECTORS)}", f"is.var.row.supplier=Firm+{number % 900}"]
    bars += [f"from.field.total={total}&below.field.total={total + 50}"]
    return {
        "A page of the table": f"{table}?page={number // 50 + 1}",
        "A sort": f"{table}?sort={draw.choice(['', '-'])}{column}",
        "A filter by a bar": f"{table}?{draw.choice(bars)}",
        "The flagged rows": f"{table}?flag=any&sort=flags&page={number % 20 + 1}",
        "A search of JSON outputs, with about 8,000 matches": f"{table}?q={draw.choice(SECTORS)}",
        "A search of pages of 1.5 KB, with one match": f"steps/write/?q=number+{number}+ends",
        "A row beside its input": f"{table}rows/{10 + number}/",
        "The wave's card": "waves/1/",
        "The card, open at its sample": f"waves/1/?sample={number % 10 + 1}",
    }


def pages() -> None:
    """Prints each page's time by the clock, and in the processor. That counts SQLite, which runs here."""
    from django.core.cache import cache
    from django.test import Client

    from tests.dashboard.pages.scenes import person

    gc.set_threshold(50_000)  # as the command does
    client, draw = Client(headers={"Host": "localhost"}), random.Random(1)
    client.force_login(person("ada"), "django.contrib.auth.backends.ModelBackend")

    def timed(address: str) -> tuple[float, float]:
        cache.clear()
        if "?" in address and "?page=" not in address:  # a person sorts or searches the table that is open
            client.get(f"/jobs/job/{address.partition('?')[0]}")
        clock, processor = time.perf_counter(), time.process_time()
        assert client.get(f"/jobs/job/{address}").status_code == 200
        return time.perf_counter() - clock, time.process_time() - processor

    def p95(seconds: Iterable[float]) -> str:
        return f"{sorted(seconds)[math.ceil(REQUESTS * 0.95) - 1] * 1000:.0f} ms"

    # The first round imports the code and compiles the templates.
    _, *rounds = ({name: timed(to) for name, to in _addresses(draw).items()} for _ in range(REQUESTS + 1))
    times = {name: zip(*(each[name] for each in rounds), strict=True) for name in rounds[0]}
    print(json.dumps({name: f"{p95(clock)} ({p95(cpu)} of CPU)" for name, (clock, cpu) in times.items()}))


if __name__ == "__main__":
    import django

    django.setup()
    {"fill": fill, "pages": pages}[sys.argv[1]](*sys.argv[2:])
