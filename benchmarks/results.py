"""The results page and its exports, on a job whose outputs are put straight into the database.

`measure` runs this module again, as `fill` and as `pages`, so that each has a Django of its own.
"""

import json
import math
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import Any

from benchmarks.rig import Rig, rig
from tests.support.cli import COMMAND
from tests.support.plans import step

SECTORS = ["Retail", "Energy", "Transport", "Health", "Farming", "Software"]
WORDS = [
    f"{start}{end}" for start in ("ab", "ver", "ge", "über", "mit") for end in ("lauf", "sicht", "stand")
]
PAGES = {
    "The table of JSON outputs": "extract/",
    "Sorted by a field": "extract/?sort=-field.total&page=500",
    "Filtered by a bar": "extract/?is.field.sector=Retail",
    "The flagged rows": "extract/?flag=any&sort=flags",
    "A search of the JSON outputs": "extract/?q=energy",
    "A search of pages of 1.5 KB": "write/?q=number+4999+ends",
    "A row beside its input": "extract/rows/2500/",
}
REQUESTS = int(os.environ.get("REQUESTS", 20))


def measure() -> Iterator[tuple[str, str]]:
    for count in (5_000, 50_000):
        with rig() as fresh:
            prepare(fresh, count)
            for name, ending in (("extract", "xlsx"), ("extract", "csv"), ("write", "jsonl")):
                peak = _peak(
                    fresh, "export", "job", "--step", name, "--table", f"out.{ending}", "--unapproved"
                )
                yield f"Memory to export {count:,} outputs as {ending}", f"{peak:.0f} MB"
            for name, figure in json.loads(_run(fresh, "pages")).items():
                yield f"{name}, of {count:,}, p95", figure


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
        return f"{' '.join(draw.choices(WORDS, k=180))} Number {number} ends here.", {}
    fields = {"sector": draw.choice(SECTORS), "total": draw.randrange(32_000) / 100, "paid": number % 3 > 0}
    fields |= {"date": f"2026-05-{number % 28 + 1:02}", "reference": f"R-{number}"}
    return json.dumps(fields), fields


def _multiply(count: int) -> None:
    """Replaces each step's one order with `count` copies, and the source table with one of as many rows."""
    from coordination.db import bulk, store
    from coordination.models import Job, Order
    from coordination.rules.files import File

    about = "for the goods that were delivered in May"
    rows = [{"id": f"{n}", "supplier": f"Firm {n % 900}", "invoice": f"{n} {about}"} for n in range(count)]
    table = "\n".join(["id,supplier,invoice", *(",".join(row.values()) for row in rows)])
    source = replace(store.source(Job.objects.get()), tree={"in.csv": File(store.put(table.encode()))})
    Job.objects.update(source=store.put(source.encode()))
    for first in list(Order.objects.select_related("step").order_by("pk")):
        copies = [copy(first) for _ in rows]
        for n, (order, row) in enumerate(zip(copies, rows, strict=True)):
            order.key, order.position = f"{first.step}/{n}", first.position + n
            order.variables = {"n": n} if "n" in first.variables else {"row": row | {"_key": row["id"]}}
        first.delete()
        bulk.insert_all(copies)


def fill(count: str) -> None:
    from django.db import transaction

    from coordination.db import bulk, store
    from coordination.models import Attempt, Order, Summary, SummaryBody
    from coordination.rules import search
    from coordination.rules.files import Change, Output
    from coordination.screening import VERSION

    with transaction.atomic():
        _multiply(int(count))
    draw, flag = random.Random(1), {"kind": "too-short", "why": "It is short.", "severity": 50}
    orders = list(Order.objects.order_by("pk").values_list("pk", "job", "step", "writes"))
    for chunk in bulk.chunks(orders, 5000):
        made = [_output(pk % (len(orders) // 2), writes[0], draw) for pk, _, _, writes in chunk]
        with transaction.atomic():
            files = store.put_all(text.encode() for text, _ in made)
            changes = (Change(order[3][0], None, file) for order, file in zip(chunk, files, strict=True))
            outputs = store.put_all(Output((change,)).encode() for change in changes)
            attempts, summaries, bodies = [], [], []
            for (pk, job, step_id, _), output, (text, fields) in zip(chunk, outputs, made, strict=True):
                done = {"number": 1, "round": 1, "outcome": "done", "cost": draw.randrange(1, 900) / 10**5}
                attempts.append(Attempt(job_id=job, order_id=pk, output=output, **done))
                held = {"start": text[:200], "names": list(fields), "fields": fields}
                if pk % 50 == 0:
                    held |= {"flags": [flag], "kinds": " too-short ", "severity": 50}
                summaries.append(Summary(step_id=step_id, version=VERSION, screened=True, **held))
                bodies.append(SummaryBody(measures={"filler": "x" * 400}, text=search.searchable([text])))
            bulk.create_all(attempts)
            for attempt, summary in zip(attempts, summaries, strict=True):
                summary.attempt_id = attempt.pk
            bulk.create_all(summaries)
            for summary, body in zip(summaries, bodies, strict=True):
                body.summary_id = summary.pk
            bulk.insert_all(bodies)
            rows = [["done", 1, attempt.pk, attempt.order_id] for attempt in attempts]
            bulk.update_rows(Order, ["status", "started", "latest"], rows)


def pages() -> None:
    """Prints the processor time of each page. SQLite runs in this process, so its time is counted."""
    from django.test import Client

    from dashboard.pages.results.selection import remembered
    from tests.dashboard.pages.scenes import person

    client, figures = Client(headers={"Host": "localhost"}), {}
    client.force_login(person("ada"), "django.contrib.auth.backends.ModelBackend")

    def p95(address: str, *, new: bool) -> str:
        times = []
        for _ in range(REQUESTS + 1):
            if new:
                remembered.cache_clear()
            start = time.process_time()
            assert client.get(f"/jobs/job/steps/{address}").status_code == 200
            times.append(time.process_time() - start)
        return f"{sorted(times[1:])[math.ceil(REQUESTS * 0.95) - 1] * 1000:.0f} ms"

    for name, address in PAGES.items():
        figures[name] = f"{p95(address, new=True)} for a new list | {p95(address, new=False)} within it"
    print(json.dumps(figures))


if __name__ == "__main__":
    import django

    django.setup()
    {"fill": fill, "pages": pages}[sys.argv[1]](*sys.argv[2:])
