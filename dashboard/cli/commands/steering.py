"""The commands that answer a card or steer a job."""

from typing import Annotated

from typer import Argument, Option

from coordination.actions import answers, steering
from coordination.actions.steering import find_job, find_order
from coordination.cards.forecast import Forecast
from coordination.db import store
from coordination.errors import BadInput
from coordination.models import Item, Job
from coordination.queries import capacity
from coordination.rules.text import counted, dollars
from dashboard.accounts.links import owner_name
from dashboard.cli.options import Audience, DryRun, JobName, Note, OrderId, OtherAgent
from dashboard.cli.terminal import say
from dashboard.cli.wording import warn_without_worker

Orders = Annotated[
    list[str] | None,
    Option(metavar="IDS", help="Only these orders, separated by commas. It may be repeated."),
]


def answer(
    item: Annotated[int, Argument(metavar="ITEM", min=1, max=2**62, help="The item's number on its card.")],
    choice: Annotated[str, Argument(metavar="ANSWER", help="yes, later, or another of the item's answers.")],
    note: Note = "",
    orders: Orders = None,
    note_for: Audience = None,
    agent: OtherAgent = None,
    dry_run: DryRun = False,
) -> None:
    """Answer one item of a card."""
    known = set(Item.objects.filter(pk=item).values_list("orders", flat=True).first() or ())
    keys = [key for given in orders or () for key in _split(given, known)]
    if dry_run:
        say(answers.preview(item, choice, keys, agent)[1].text)
        return
    decision = answers.answer(item, choice, owner_name(), note, keys, note_for=note_for, agent=agent)
    say(f"Item {item}: {decision.answer}.")
    say(answers.report(decision))
    warn_without_worker(decision.job)


def _split(given: str, known: set[str]) -> list[str]:
    """Splits a list of ids at its commas, unless it is one known id that holds a comma itself."""
    return [given] if given in known else [key if key in known else key.strip() for key in given.split(",")]


def pause(name: JobName) -> None:
    """Start no more attempts. Those that are running finish."""
    say(steering.steer_job(find_job(name), "pause", owner_name()).report)


def resume(name: JobName) -> None:
    """Go on after a pause."""
    say(steering.steer_job(job := find_job(name), "resume", owner_name()).report)
    warn_without_worker(job)


def cancel(
    name: JobName, key: Annotated[str | None, Argument(metavar="[ORDER]")] = None, dry_run: DryRun = False
) -> None:
    """Cancel a job for good, or one order. What is done can still be exported."""
    job = find_job(name)
    if key is not None:
        _steer_order(job, key, "cancel", "", dry_run)
    elif dry_run:
        say(steering.job_effect(job, "cancel").text)
    else:
        say(steering.steer_job(job, "cancel", owner_name()).report)


def retry(
    name: JobName, key: OrderId, note: Note = "", agent: OtherAgent = None, dry_run: DryRun = False
) -> None:
    """Give an order that has ended a new round."""
    _steer_order(find_job(name), key, "retry", note, dry_run, agent)


def _steer_order(
    job: Job, key: str, command: str, note: str, dry_run: bool, agent: str | None = None
) -> None:
    orders = [find_order(job, key)]
    if dry_run:
        say(steering.orders_effect(Forecast(job), orders, command, agent).text)
    else:
        say(answers.report(steering.steer_orders(job, orders, command, owner_name(), note, agent=agent)))
        warn_without_worker(job)


def set_(
    name: JobName,
    slots: Annotated[int | None, Option(metavar="N", help="Attempts at once.")] = None,
    budget: Annotated[float | None, Option(metavar="X", help="In US dollars.")] = None,
) -> None:
    """Change a job's slots or budget."""
    from workers.validate_plan import why_no_budget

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
