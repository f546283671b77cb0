import asyncio
import json
import os
import signal
import sys
import urllib.request
import zipfile
from array import array
from datetime import date, timedelta

import psutil
import pytest

import wavecard
from dashboard.cli.packing import _take_out_rows
from tests.support.services import wait_for
from wavecard._local import Local
from wavecard._submitting import _plain

COMMAND = """echo run >> "$OUT/runs"; echo '{"size": 2}' > "$WAVECARD_OUTPUT" """
ROWS = [{"id": 1, "city": "Köln", "on": date(2024, 5, 1)}, {"id": 2, "city": "Lima", "on": float("nan")}]


@pytest.fixture
def here(cli, monkeypatch):
    for name in [name for name in os.environ if name.startswith("WAVECARD_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("WAVECARD_HOME", str(cli.home))
    monkeypatch.chdir(cli.project)
    local = Local.get()
    yield cli
    local.close()


def plan(cli, task="Size up {{ row.city }}."):
    step = {"id": "a", "each": {"row": {"rows": ROWS, "key": "id"}}, "writes": ["{{ row.id }}.json"]}
    agent = {"command": COMMAND, "writable": [str(cli.outside)]}
    return {"agents": {"s": agent}, "env": {"OUT": cli.outside}, "steps": [step | {"task": task}]}


def accept(job):
    ((item,),) = (card["items"] for card in job.cards())
    job.answer(item["id"], "yes")
    assert job.wait().status()["state"] == "finished"
    with pytest.raises(wavecard.Error, match="no item"):
        job.answer(item["id"], "yes")


def test_a_job_goes_from_rows_to_results_and_nothing_is_paid_twice(here):
    async def in_a_loop():
        return wavecard.run(plan(here))

    job = asyncio.run(in_a_loop())
    assert [(row["city"], row["on"], row["size"], row["status"]) for row in job.rows()] == [
        ("Köln", "2024-05-01", 2, "unapproved"),
        ("Lima", "", 2, "unapproved"),
    ]
    with pytest.raises(wavecard.Error, match="Answer its card first"):
        job.export("early.zip")
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor, urllib.request.ProxyHandler({}))
    assert browser.open(job.url).url.endswith("/jobs/python/")

    accept(wavecard.run(plan(here)))
    with pytest.raises(wavecard.NeedsConsent, match="yes=True"):
        wavecard.run(plan(here, "Measure {{ row.city }}."))
    assert len(here.lines("runs")) == 2
    assert sorted(path.name for path in job.export("out").iterdir()) == ["1.json", "2.json"]

    Local.get().close()
    assert [user["tokens"] for user in here.json("user", "list")["users"]] == [[]]


def test_rows_from_a_data_frame_read_the_same_once_a_blank_has_made_them_floats():
    def table(*rows):
        data = {"steps": [{"id": "a", "each": {"row": {"rows": rows}}}]}
        sent = json.loads(json.dumps(data, default=_plain))
        return dict(_take_out_rows(sent))["wavecard-rows/a.row.jsonl"]

    written = b'{"n": 3, "x": 0.5, "list": [1, 2], "took": "1:00:00"}\n'
    rest = {"x": 0.5, "list": array("i", [1, 2]), "took": timedelta(hours=1)}
    assert table({"n": 3} | rest) == table({"n": 3.0} | rest) == written
    with pytest.raises(TypeError, match=r"cannot hold a set, such as \{7\}"):
        table({"n": {7}})


def test_a_plan_file_runs_on_a_server_without_its_private_files(here):
    here.plan([{"id": "a", "task": "Do it.", "writes": ["a.txt"]}], {"in.txt": "Hi.", ".env": "KEY=1"})
    url = here.start("serve", "--port", 0, "--no-browser").link().partition("/sign-in/")[0]
    here("user", "add", "ci", "--role", "operator", "--no-password")

    accept(job := wavecard.run("plan.json", url=url, token=here("user", "token", "ci").stdout))

    assert job.url == f"{url}/jobs/job/"
    assert not list(here.home.rglob(".env"))
    assert list(here.home.rglob("in.txt"))
    assert zipfile.ZipFile(job.export("all.zip")).read("a.txt") == b"ok\n"
    with zipfile.ZipFile("older.zip", "w") as older:
        older.writestr(zipfile.ZipInfo("a.txt"), "ok\n")
    assert zipfile.ZipFile(job.export("older.zip")).getinfo("a.txt").date_time[0] > 1980
    with pytest.raises(wavecard.Error, match="is none of these"):
        job.export("table.xls")
    job.export("table.csv").write_text("Mine.")
    with pytest.raises(wavecard.Error, match="is there already"):
        job.export("table.csv")
    with pytest.raises(wavecard.Error, match="token"):
        wavecard.Job("job", url=url, token="wavecard_0").status()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_nothing_outlives_an_interrupt_or_the_caller(cli, number):
    cli.plan([{"id": "a", "task": "Do it.", "writes": ["a"]}], command='echo run >> "$OUT/runs"; sleep 600')
    (cli.project / "dashboard.py").write_text("raise SystemExit('This is the caller’s own module.')")
    script = """
import signal, sys, wavecard
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    wavecard.run("plan.json")
except KeyboardInterrupt:
    print(wavecard.Job("job").status()["counts"], "django" in sys.modules)
"""
    caller = cli.background([sys.executable, "-c", script], cli.env | {"DJANGO_SETTINGS_MODULE": "theirs"})
    wait_for(lambda: cli.lines("runs"), "the agent", 90)
    children = psutil.Process(caller.pid).children(recursive=True)

    caller.stop(number)

    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(ended, children)), "the end of its children", 60)
    assert ("{'ready': 1} False" in caller.output) == (number == signal.SIGINT)
    assert [attempt["outcome"] for attempt in cli.attempts("a")] == ["released"]
