"""Words what several commands say of a job."""

from collections import Counter

from coordination.db import store
from coordination.models import Item, Job, User
from coordination.queries import flags, queues
from coordination.results import reports
from coordination.rules.status import Status
from coordination.rules.text import counted, dollars
from dashboard.cli.terminal import command, say


def tally(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status]) or "no orders"


def spending(job: Job) -> str:
    if not job.spent and not job.unpriced and job.budget is None:
        return ""
    unknown = f"{counted(job.unpriced, 'attempt')} of unknown cost"
    if job.unpriced and not job.spent:
        return f"{unknown}."
    budget = "" if job.budget is None else f" of {dollars(job.budget)}"
    return f"Spent {dollars(job.spent)}{budget}{f', and {unknown}' if job.unpriced else ''}."


def warn_without_worker(job: Job) -> None:
    """Says how to start a worker, if the job has work that none takes."""
    if (missing := queues.missing_worker(job)) and reports.state(job) == "running":
        say(missing)


def to_answer(job: Job) -> str:
    """Returns a line on how many items wait and how to see them, or "" if none does."""
    items = job.items.pending().count()
    return f"{counted(items, 'item')} to answer: {command('card', job)}" if items else ""


def flags_line(item: Item) -> str:
    """Returns a line on the flags of an item's outputs, or "" if all are screened and none has one."""
    parts = [f"{group.count:,} {group.kind}" for group in flags.groups(item)]
    if left := flags.unscreened(item):
        parts.append(f"{left:,} not screened yet")
    return f"Flags: {', '.join(parts)}. See: {command('outputs', item.job, '--flagged')}" if parts else ""


def to_export(job: Job) -> str:
    """Returns the commands that export the job's results, one to a line."""
    from coordination.results.source_tables import tables_of

    ways = {"To write its files": ["DIR"]}
    if store.source(job).commit:
        ways["As a branch"] = ["--branch", "NAME"]
    tables = tables_of(job)
    for step in store.plan(job).steps:
        if step.id in tables and any(path.endswith(".json") for path in step.writes):  # these become columns
            ways[f"As the table of {step.id}"] = ["--table", f"{step.id}-results.xlsx", "--step", step.id]
    return "\n".join(f"{what}: {command('export', job, *words)}" for what, words in ways.items())


def was_cancelled(job: Job) -> str:
    return f"{job} was cancelled. To start again, give the job another --name."


def link_terms(user: User) -> str:
    return f"This link signs in {user} ({user.role}), once, within 15 minutes."
