"""The commands for doing an order by hand, or in another tool."""

from typer import Exit

from coordination.actions.by_hand import effect_of
from coordination.actions.steering import find_job, find_order
from coordination.errors import Refused
from coordination.results import left_out
from coordination.rules.outcomes import Outcome
from coordination.rules.text import some
from dashboard.accounts.links import owner_name
from dashboard.cli.options import Folder, JobName, OrderId
from dashboard.cli.terminal import command, say


def take(name: JobName, key: OrderId, folder: Folder) -> None:
    """Copy an order's files, last draft and brief into a folder, to work on there."""
    from workers.manual import checkout

    taken = checkout.take(order := find_order(find_job(name), key), folder)
    say(f"The brief is {folder / checkout.BRIEF}.")
    if taken.laid:
        say(f"From the last attempt: {some(taken.laid)}.")
    if taken.aside:
        say(f"Changed by others since the last attempt: {some(taken.aside)}.")
        say(f"That attempt's versions are in {folder / checkout.OWN / 'draft'}, for you to merge.")
    say(f"When you have finished: {command('hand-in', folder)}")
    say(effect_of(order).text, 2)


def hand_in(folder: Folder) -> None:
    """Check the work in a folder that came from `take`, and hand it in."""
    from workers.manual import checkout

    attempt, effect = checkout.hand_in(folder, owner_name())
    order = attempt.order
    order.refresh_from_db()
    if attempt.left_out:
        say(left_out.describe(attempt.left_out))
    if attempt.outcome == Outcome.CONFLICT:
        say(f"{attempt.reason} The conflict is on the card: {command('card', order.job)}")
        raise Exit(3)
    if order.round != attempt.round:
        raise Refused(
            f"What {order} starts from was replaced after you took it, so it runs again, with your work as "
            "its draft. To finish it yourself, take it again into a new folder."
        )
    checked = "passed its checks" if order.checks else "has no checks"
    say(f"{order} {checked}, and is {'approved' if order.approved else 'done'}.")
    say(effect.report)
    if not order.approved:
        say(f"It goes on its wave's card like any output: {command('card', order.job)}")
