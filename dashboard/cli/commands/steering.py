"""The commands that answer a card or steer a job."""

from typing import Annotated

from typer import Argument, Option

from coordination import store
from coordination.cards import answers
from coordination.errors import BadInput
from coordination.jobs import steering
from coordination.jobs.steering import find_job, find_order
from coordination.line import capacity, holds, roster
from coordination.models import Item, Job
from coordination.rules.words import counted, dollars
from dashboard.accounts.links import owner_name
from dashboard.cli.options import JobName, Note, OrderId
from dashboard.cli.terminal import say

Orders = Annotated[
    list[str] | None,
    Option(metavar="IDS", help="Only these orders, separated by commas. It may be repeated."),
]


def answer(
    item: Annotated[int, Argument(metavar="ITEM", min=1, max=2**62, help="The item's number on its card.")],
    choice: Annotated[str, Argument(metavar="ANSWER", help="yes, later, or another of the item's answers.")],
    note: Note = "",
    orders: Orders = None,
) -> None:
    """Answer one item of a card."""
    known = set(Item.objects.filter(pk=item).values_list("orders", flat=True).first() or ())
    keys = [key for given in orders or () for key in _split(given, known)]
    decision = answers.answer(item, choice, owner_name(), note, keys)
    say(f"Item {item}: {decision.answer}.")
    _warn_without_worker(decision.job)


def _split(given: str, known: set[str]) -> list[str]:
    """An id may hold a comma itself."""
    return [given] if given in known else [key if key in known else key.strip() for key in given.split(",")]


def pause(name: JobName) -> None:
    """Start no more attempts. Those that are running finish."""
    steering.pause(find_job(name), owner_name())
    say(f"{name} is paused.")


def resume(name: JobName) -> None:
    """Go on after a pause."""
    steering.resume(job := find_job(name), owner_name())
    say(f"{name} goes on.")
    _warn_without_worker(job)


def cancel(name: JobName, key: Annotated[str | None, Argument(metavar="[ORDER]")] = None) -> None:
    """Cancel a job for good, or one order. What is done can still be exported."""
    job = find_job(name)
    if key is None:
        steering.cancel(job, owner_name())
    else:
        steering.drop_orders(job, [find_order(job, key)], "cancel", owner_name())
    say(f"{key or name} is cancelled.")


def retry(name: JobName, key: OrderId, note: Note = "") -> None:
    """Give an order that has ended a new round."""
    job = find_job(name)
    steering.retry(job, [find_order(job, key)], owner_name(), note)
    say(f"{key} gets a new round.")
    _warn_without_worker(job)


def set_(
    name: JobName,
    slots: Annotated[int | None, Option(metavar="N", help="Attempts at once.")] = None,
    budget: Annotated[float | None, Option(metavar="X", help="In US dollars.")] = None,
) -> None:
    """Change a job's slots or budget."""
    from workers.intake import why_no_budget

    job = find_job(name)
    if slots is None and budget is None:
        raise BadInput("Give --slots, --budget or both.")
    if budget is not None and (why := why_no_budget(store.plan(job))):
        raise BadInput(why)
    steering.set_limits(job, owner_name(), slots, budget)
    cap = "no budget" if job.budget is None else f"a budget of {dollars(job.budget)}"
    say(f"{name}: {counted(job.slots, 'slot')}, and {cap}.")
    if notice := capacity.of_job(job).notice:
        say(notice)


def _warn_without_worker(job: Job) -> None:
    if holds.frontier(job) is not None and not roster.serves(job):
        say("No worker is running. To go on, run the plan again, or start `wavecard serve`.")
