"""Tests a step's checks, by running them on damaged copies of outputs that passed."""

import logging

from coordination.actions import check_tests as actions
from coordination.actions.prepare_plan import StoredOutput
from coordination.db import database, store
from coordination.errors import Refused
from coordination.models import Attempt, Item, Step
from coordination.queries import check_tests as queries
from coordination.review.check_tests import BUILT_IN, Finding, Offer, Result, result_of
from coordination.rules.damage import Damage
from coordination.rules.effects import Effect, Extent
from coordination.rules.files import digest

logger = logging.getLogger(__name__)


def try_due(job_id: int | None = None, seen: set[object] | None = None) -> None:
    """Tries the built-in checks of every step whose pilot or first batch is on a card.

    A caller that comes again passes `seen`, so that a card which waits for days costs one query a time.
    """
    seen = set() if seen is None else seen
    items = Item.objects.pending().filter(kind__in=queries.KINDS)
    due = set((items.filter(job=job_id) if job_id else items).values_list("pk", "job__plan", "job__source"))
    seen &= due
    for entry in due - seen:
        if all(map(try_for, items.filter(pk=entry[0]).defer("orders"))):
            seen.add(entry)


def try_for(item: Item) -> bool:
    """Tries the built-in checks of an item's steps. Returns False if it must wait for the database."""
    for step in queries.steps_of(item):
        try:
            try_built_in(step)
        except database.DOWN:
            return False
        except Exception:  # the card must be answerable without it
            logger.exception("Cannot test the checks of %s", step)
    return True


def try_built_in(step: Step) -> Result:
    """Returns the test of the step's current checks, and makes it if nobody has. It starts no process."""
    if result := result_of(step):
        return result
    terms = queries.terms_of(step)
    findings, offers, files = _test(step)
    return Result(step, actions.keep(step, terms, findings, offers, files))


def try_the_rest(step: Step, actor: str, shown: Extent | None = None) -> tuple[Result, Effect]:
    """Tries the step's commands in this process, and has its reviewer read what those let through."""
    result = try_built_in(step)
    effect = actions.admit(result, shown)
    stopped = _stopped_by_commands(result) if result.commands_untried else set()
    return actions.finish(result, stopped, actor, shown), effect


def _test(step: Step) -> tuple[list[Finding], list[Offer], list[bytes]]:
    """Returns the findings, the offers, and the files of the copies that got through."""
    from workers.check_tests.examples import damaged_copies, real_outputs
    from workers.check_tests.offers import offers_for  # Jinja is slow to import

    real = real_outputs(step)
    originals = {example.order: example for example in real}
    copies = list(damaged_copies(real))
    through = [copy for copy in copies if copy.passes()]
    findings, files = [], []
    for damage in Damage:
        if copy := next((each for each in [*through, *copies] if each.damage == damage), None):
            original = originals[copy.order]
            passed = any(each is copy for each in through)
            findings.append(
                Finding(
                    damage,
                    damage.words(original.main[0]),
                    copy.order.pk,
                    digest(original.output.encode()),
                    digest(copy.output.encode()),
                    "" if passed else BUILT_IN,
                )
            )
            files += [copy.output.encode(), *copy.files.values()] if passed else []
    return findings, offers_for(queries.spec_of(step), real, through), files


def _stopped_by_commands(result: Result) -> set[str]:
    """Returns the kinds of damage that the commands stop.

    A real output is checked too: a command that cannot pass on this machine would seem to stop everything.
    """
    from workers.recheck import check_outputs

    job, through = result.step.job, result.through
    tried = [(through[0].order, through[0].original), *((each.order, each.copy) for each in through)]
    orders = job.orders.select_related("job", "step__agent").in_bulk([pk for pk, _ in tried])
    outputs = [  # these attempts are never saved
        StoredOutput(orders[pk], Attempt(pk=n, number=1, output=name, bases=store.output(name).bases))
        for n, (pk, name) in enumerate(tried, 1)
    ]
    real, *copies = check_outputs(outputs, store.plan(job), store.source(job), store.read)
    if unusable := next((each for each in copies if each.broken), None) if real.passed else real:
        why = "could not run" if unusable.broken else "fail a real output"
        raise Refused(f"Nothing was learnt, because the commands {why} on this machine.\n{unusable.reason}")
    return {finding.damage for finding, verdict in zip(through, copies, strict=True) if not verdict.passed}
