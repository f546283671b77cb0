"""Follows a job in the terminal."""

import sys
import threading
import time
from contextlib import suppress

from django.conf import settings
from django.db import connection
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

from coordination.actions.screen import catch_up
from coordination.db import database, disks
from coordination.errors import Refused
from coordination.models import Item, Job
from coordination.orders import fanout
from coordination.queries import capacity, flags, heartbeats, queues
from coordination.results import reports
from coordination.rules.status import UNFINISHED
from dashboard.cli.pilots import Pilots
from dashboard.cli.terminal import INTERRUPTED, WAITING, command, say, warn
from dashboard.cli.wording import spending, tally, to_answer, to_export, was_cancelled

POLL = 0.25  # seconds
IDLE_POLL = 1
REDRAW = 0.5  # counting reads every order
PLAIN_REDRAW = 5  # where the output is not a terminal


def watch_job(
    job: Job, interrupted: threading.Event, *, until_idle: bool, pilot_up_to: float | None = None
) -> int:
    pilots = Pilots(job, pilot_up_to)
    with Bar(job, staying=not until_idle) as bar:
        while not interrupted.is_set():
            try:
                state = _look(job, bar)
                if pilots.decide_next():
                    continue
                ended = state in ("finished", "cancelled") or (until_idle and state != "running")
                if ended and not (job.attempts.live().exists() and heartbeats.serves(job)):
                    bar.draw(state)
                    _finish_screening(job, interrupted)
                    break
            except database.DOWN:
                connection.close()  # the worker reports it, and waits for the database too
            except OSError as error:
                if not disks.lacks_room(error):  # the output may go to a file on the full disk
                    raise
            database.release()
            interrupted.wait(IDLE_POLL if bar.state in ("waiting", "paused") else POLL)
        else:
            state = "interrupted"
    return _conclude(job, state)


def _look(job: Job, bar: "Bar") -> str:
    """Returns the job's state, and redraws the bar if that is due."""
    try:
        state = reports.state(job)
    except Job.DoesNotExist:
        raise Refused(f"{job} was deleted.") from None
    if bar.due(state):
        bar.draw(state)
    return state


def _finish_screening(job: Job, interrupted: threading.Event) -> None:
    """Leaves the job's flags ready. The run has ended as it has, whether or not they can be stored."""
    with suppress(*database.DOWN):
        while not interrupted.is_set() and not catch_up(job, seconds=IDLE_POLL):
            pass


def _conclude(job: Job, state: str) -> int:
    """Says how the run ended, and returns its exit code."""
    if state == "interrupted":
        if settings.WAVECARD_EMBEDDED:
            say("Stopping. The same command goes on from here, and starts again what was still under way.")
        else:
            say(f"The team's workers go on with {job}. To stop that: {command('pause', job)}")
        return INTERRUPTED
    if state == "cancelled":
        raise Refused(was_cancelled(job))
    if waiting := to_answer(job):
        say(waiting)
        return WAITING
    if state == "paused":
        say(f"{job} is paused. To go on: {command('resume', job)}")
    else:
        say(f"{job} is finished. {to_export(job)}")
    return 0


def _hold_ups(job: Job) -> list[str]:
    """Returns a line for each thing that a running job waits for. Embedded, `run` is its own worker."""
    missing = "" if settings.WAVECARD_EMBEDDED else queues.missing_worker(job)
    return [*filter(None, [missing]), *capacity.outage_notices(job)]


class Bar:
    """A progress bar in a terminal, and a line now and then in a log. New items are announced above it."""

    def __init__(self, job: Job, *, staying: bool) -> None:
        self.job, self.staying = job, staying
        self.live = sys.stdout.isatty()
        # Only the end of the text gives way on a narrow terminal, so the money comes before the counts.
        text = TextColumn("{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True))
        columns = [BarColumn(bar_width=12), MofNCompleteColumn(), TimeElapsedColumn(), text]
        self.progress = Progress(
            *columns,
            console=Console(soft_wrap=True),
            disable=not self.live,
            refresh_per_second=2,
            expand=True,
        )
        self.task = self.progress.add_task("", total=None)
        self.state, self.line, self.drawn = "", "", 0.0
        self.items: list[Item] = []  # as last announced
        self.notices: list[str] = []  # as last said
        self.seq = 0  # the last event that was looked at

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
        warn(*fanout.warnings_since(job, self.seq))
        self.seq = job.seq
        counts = reports.counts(job)
        total = counts.total()
        ended = total - sum(counts[status] for status in UNFINISHED)
        doing = "waiting for you" if state == "waiting" else state
        full = heartbeats.full_disk(heartbeats.serving(job)) if state == "running" else ""
        line = " ".join(filter(None, [full or f"{doing}.", spending(job), f"{tally(counts)}."]))
        self.progress.update(self.task, total=total, completed=ended, description=line[0].upper() + line[1:])
        before, self.line = self.line, line
        if not self.live and line != before:
            say(f"[{ended}/{total}] {job}: {line}")
        said, self.notices = self.notices, _hold_ups(job) if state == "running" else []
        for notice in self.notices:
            if notice not in said:
                say(notice)
        asked = job.items.filter(state=Item.State.OPEN).exclude(pk__in=[i.pk for i in flags.awaited(job)])
        before_items, self.items = self.items, list(asked.defer("orders"))
        news = [item for item in self.items if not any(map(item.asks_the_same, before_items))]
        for item in news:
            say(f"Card for {item.wave}: {item.title}")
        if news and self.staying:
            say(f"Answer in the dashboard, or from another terminal: {command('card', job)}", 2)
