"""Following a job in the terminal."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection
from django.urls import reverse
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from coordination import database
from coordination.errors import Refused
from coordination.jobs import reports
from coordination.line import roster
from coordination.models import Item, Job
from coordination.rules.status import UNFINISHED
from coordination.rules.words import counted
from dashboard.accounts.links import sign_in_link
from dashboard.cli.reading import spending, tally
from dashboard.cli.terminal import command, say

POLL = 0.25  # seconds
IDLE_POLL = 1
REDRAW = 0.5  # counting reads every order
PLAIN_REDRAW = 5  # where the output is not a terminal
LAST_POLL = 3  # for an open page to learn that the job has finished
WAITING, INTERRUPTED = 3, 130


@contextmanager
def signals() -> Iterator[threading.Event]:
    """Ctrl-C, a closed terminal and SIGTERM set the event, and so never strike in the middle of a change."""
    interrupted = threading.Event()

    def note(*_: object) -> None:
        threading.Thread(target=interrupted.set).start()  # this thread may hold the event's lock just now

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as nohup leaves it
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def invite(url: str, job: Job | None, *, browser: bool) -> None:
    page = reverse("job", args=[job.name]) if job else ""
    try:
        say(f"Dashboard: {sign_in_link(url, next=page)}")
    except Refused as refusal:  # the owner's account is disabled, and others can still sign in
        say(f"Dashboard: {url}\n{refusal}")
        return
    has_screen = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys()
    if browser and has_screen:
        import webbrowser

        link = sign_in_link(url, next=page)  # its own: a link works once
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def follow(job: Job, interrupted: threading.Event, *, until_idle: bool) -> int:
    with Bar(job, staying=not until_idle) as bar:
        while not interrupted.is_set():
            try:
                state = _look(job, bar)
                ended = state in ("finished", "cancelled") or (until_idle and state != "running")
                if ended and not (job.attempts.live().exists() and roster.serves(job)):
                    bar.draw(state)
                    break
            except database.DOWN:
                connection.close()  # the worker reports it, and waits for the database too
            database.release()
            interrupted.wait(IDLE_POLL if bar.state in ("waiting", "paused") else POLL)
        else:
            state = "interrupted"
    return _conclude(job, state)


def _look(job: Job, bar: "Bar") -> str:
    try:
        state = reports.state(job)
    except Job.DoesNotExist:
        raise Refused(f"{job} was deleted.") from None
    if bar.due(state):
        bar.draw(state)
    return state


def _conclude(job: Job, state: str) -> int:
    if state == "interrupted":
        say("Stopping. Nothing is lost: the same command goes on from here.")
        return INTERRUPTED
    if state == "cancelled":
        raise Refused(was_cancelled(job))
    if items := job.items.pending().count():
        say(f"{counted(items, 'item')} to answer: {command('card', job)}")
        return WAITING
    if state == "paused":
        say(f"{job} is paused. To go on: {command('resume', job)}")
    else:
        say(f"{job} is finished. To write its files: {command('export', job, 'DIR')}")
    return 0


def was_cancelled(job: Job) -> str:
    return f"{job} was cancelled. To start again, give the job another --name."


class Bar:
    """A progress bar in a terminal, and a line now and then in a log. New items are announced above it."""

    def __init__(self, job: Job, *, staying: bool) -> None:
        self.job, self.staying = job, staying
        self.live = sys.stdout.isatty()
        columns = [BarColumn(bar_width=24), MofNCompleteColumn(), TimeElapsedColumn()]
        text = TextColumn("{task.description}", markup=False)
        self.progress = Progress(
            *columns, text, console=Console(), disable=not self.live, refresh_per_second=2
        )
        self.task = self.progress.add_task("", total=None)
        self.state, self.line, self.drawn, self.last_item = "", "", 0.0, 0

    def __enter__(self) -> "Bar":
        self.progress.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self.live:
            self.progress.stop()

    def due(self, state: str) -> bool:
        return state != self.state or time.monotonic() - self.drawn > (REDRAW if self.live else PLAIN_REDRAW)

    def draw(self, state: str) -> None:
        job, self.state, self.drawn = self.job, state, time.monotonic()
        job.refresh_from_db()
        counts = reports.counts(job)
        total = counts.total()
        ended = total - sum(counts[status] for status in UNFINISHED)
        doing = "waiting for you" if state == "waiting" else state
        line = f"{job}: {doing}. {tally(counts)}. {spending(job)}".strip()
        self.progress.update(self.task, total=total, completed=ended, description=line)
        if not self.live and line != self.line:
            say(f"[{ended}/{total}] {line}")
        self.line = line
        items = job.items.filter(state=Item.State.OPEN, pk__gt=self.last_item).defer("orders")
        for item in items:
            say(f"Card for {item.wave}: {item.title}")
            self.last_item = item.pk
        if items and self.staying:
            say(f"Answer in the dashboard, or from another terminal: {command('card', job)}", 2)
