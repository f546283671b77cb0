"""A job, and the function that starts one."""

import json
import time
from collections.abc import Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

from wavecard._api import Api, Unreachable
from wavecard._downloads import download
from wavecard._errors import Error, with_keywords
from wavecard._local import Local
from wavecard._progress import Progress, tell
from wavecard._submitting import Plan, Rows, submit

POLL = 0.5  # seconds
OUTAGE = 60  # seconds for which waiting outlasts a server that does not answer
TABLES = (".csv", ".tsv", ".xlsx", ".jsonl")
APPROVALS = ("accept", "pilot")  # kinds of item


def run(
    plan: Plan,
    *,
    rows: Rows | None = None,
    name: str | None = None,
    yes: bool = False,
    keep: Sequence[str] = (),
    url: str | None = None,
    token: str | None = None,
    progress: bool = True,
) -> "Job":
    """Submits or resumes a plan's job, and returns it once nothing can move without a person.

    `plan` is a file or a dict, and `rows` takes the place of the table that it names. A change that would
    redo work raises NeedsConsent, unless `yes` agrees or `keep` names the steps whose results stay.
    """
    options = {"name": name, "yes": yes, "keep": _listed(keep)}
    name = submit(plan, rows, options, _remote(url, token))
    return Job(name, url=url, token=token).wait(progress=progress)


class Job:
    """A job that exists: on this machine, or on the server at `url`."""

    def __init__(self, name: str, *, url: str | None = None, token: str | None = None) -> None:
        self.name = name
        self._place: Api | Local = _remote(url, token) or Local.get()
        self._path = f"jobs/{quote(name, safe='')}"

    def __repr__(self) -> str:
        return f"wavecard.Job({self.name!r})"

    @property
    def url(self) -> str:
        """The job's page. On this machine it is a new sign-in link each time, good for one use."""
        if isinstance(self._place, Api):
            return f"{self._place.url}/{self._path}/"
        self._place.api()
        link, _ = self._place.command("login")
        return f"{link.strip()}?{urlencode({'next': f'/{self._path}/'}, safe='/')}"

    def status(self) -> dict[str, Any]:
        """Returns its `state`, what is `spent`, its limits, and the `counts` of its orders by status."""
        status = self._api.call(f"{self._path}?limit=1")
        return {key: value for key, value in status.items() if key not in ("orders", "next")}

    def cards(self) -> list[dict[str, Any]]:
        """Returns a card for each wave that waits for a person. Its `items` are the questions."""
        return list(self._api.call(f"{self._path}/cards")["cards"])

    def answer(self, item: int, answer: str, *, note: str = "", orders: Sequence[str] | None = None) -> str:
        """Answers the item with this `id`, for all its orders or for some, and returns what that did."""
        if item not in (each["id"] for each in self._items()):
            raise Error(f"{self.name} has no item {item!r} that waits. cards() gives those that do.")
        if isinstance(self._place, Local):
            self._place.renew_workers()
        body = {"answer": answer, "note": note, "orders": None if orders is None else _listed(orders)}
        return str(self._api.call(f"items/{item}/answer", body)["effect"]["text"])

    def wait(self, *, progress: bool = True) -> Self:
        """Returns once nothing can move without a person. On this machine, it is what starts the work."""
        place = self._place
        try:
            with closing(Progress()) as line:
                state = self._follow(line if progress else None)
        except BaseException:  # such as Ctrl-C, after which nothing must go on being paid for
            if isinstance(place, Local):
                place.stop_work_on(self.name)
            raise
        if isinstance(place, Local) and state in ("finished", "cancelled"):
            place.stop_work_on(self.name)
        return self

    def rows(self, step: str | None = None) -> list[dict[str, Any]]:
        """Returns a dict for each order of a step, or of all: its variables, its output and its status."""
        rows = []
        for name in [step] if step else self._steps():
            with self._api.open(f"{self._table(name)}.jsonl") as response:
                rows += [json.loads(line) for line in response.read().splitlines()]
        return rows

    def export(self, to: str | PathLike[str], *, step: str | None = None, unapproved: bool = False) -> Path:
        """Writes the approved outputs to a .zip, a table or a folder. No file of yours is overwritten."""
        to, query = Path(to), urlencode({"unapproved": unapproved})
        ending = to.suffix.lower()
        if step and ending not in TABLES:
            raise Error(f"A step goes with a table: {', '.join(TABLES)}.")
        if ending[1:].isalpha() and ending not in (".zip", *TABLES) and not to.is_dir():
            raise Error(
                f"Export to a .zip, a table ({', '.join(TABLES)}) or a folder. {to} is none of these."
            )
        if ending == ".zip":
            download(self._api, f"{self._path}/results.zip?{query}", to)
        elif isinstance(self._place, Local):
            options = [f"--step={step}"] * bool(step) + ["--unapproved"] * unapproved
            options += [f"--table={to}", "--", self.name] if ending in TABLES else ["--", self.name, str(to)]
            tell(with_keywords("".join(self._place.command("export", *options))))
            return to
        elif ending in TABLES:
            if len(steps := [step] if step else self._steps()) != 1:
                raise Error(f"Name a step of {self.name}: {', '.join(steps)}.")
            download(self._api, f"{self._table(steps[0])}{ending}?export&{query}", to)
        else:
            raise Error(f"From a server, export to a .zip, or to a table: {', '.join(TABLES)}.")
        if not unapproved and any(item["kind"] in APPROVALS for item in self._items()):
            tell("Left out: the outputs that are not approved yet. unapproved=True adds them.")
        return to

    @property
    def _api(self) -> Api:
        return self._place if isinstance(self._place, Api) else self._place.api()

    def _items(self) -> list[dict[str, Any]]:
        return [item for card in self.cards() for item in card["items"]]

    def _steps(self) -> list[str]:
        return list(self._api.call(f"{self._path}/plan")["steps"])

    def _table(self, step: str) -> str:
        return f"{self._path}/steps/{quote(step, safe='')}/table"

    def _follow(self, line: Progress | None) -> str:
        """Polls until the job is not running, and returns its state."""
        worker, heard = None, time.monotonic()
        while True:
            try:
                status, heard = self.status(), time.monotonic()
                state = str(status["state"])
                if isinstance(self._place, Local) and state not in ("finished", "cancelled"):
                    worker = worker or self._place.work_on(self.name)  # a yes on a page needs it too
                if line:
                    line.show(status, "" if worker or state != "running" else self._why_idle(status))
                if state != "running" and not (worker and status["counts"].get("running")):  # as in a pause
                    return state
            except Unreachable:
                if time.monotonic() - heard > OUTAGE:
                    raise
            if worker and worker.poll() is not None:
                raise Error(f"The worker for {self.name} has stopped. wait() starts another.")
            time.sleep(POLL)

    def _why_idle(self, status: dict[str, Any]) -> str:
        if status["counts"].get("running"):
            return ""
        workers = self._api.call("workers")["workers"]
        served = any(not each["silent_since"] and each["job"] in (None, self.name) for each in workers)
        return str(status["slots_notice"]) if served else "No worker is running."


def _remote(url: str | None, token: str | None) -> Api | None:
    if url is None and token is None:
        return None
    if not (url and token and url.startswith(("http://", "https://"))):
        raise Error("For a server, give both its url, such as https://HOST, and a token.")
    return Api(url.rstrip("/").removesuffix("/api/v1"), token.strip())


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
