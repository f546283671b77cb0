"""Runs a submission's changed checks on the job's stored outputs, before the lock is taken."""

from collections.abc import Sequence

from django.conf import settings

from coordination.actions.prepare_plan import StoredOutput, Submission
from coordination.errors import Refused
from coordination.models import Job, Order
from coordination.orders.amendments import Amendment
from coordination.review import rechecks


def try_outputs(job: Job, submission: Submission, amendments: Sequence[Amendment]) -> bool:
    """Adds the verdicts that the submission lacks, and returns whether there were any.

    A check that cannot start is refused, unless the workers have machines of their own: then they try it.
    """
    due = [each for each in rechecks.due(amendments) if each.checks and each.name not in submission.verdicts]
    if not due:
        return False
    plan = submission.file.plan
    steps = {step.name: step for step in job.steps.select_related("agent")}
    for spec in (spec for spec in plan.all_steps if spec.id in steps):
        steps[spec.id].timeout = spec.timeout or plan.timeout
    by_id = {step.pk: step for step in steps.values()}
    outputs = []
    for each in due:
        stored, planned = each.amendment.order, each.amendment.planned
        order = Order(
            job=job,
            step=steps.get(planned.step) or by_id[stored.step_id],
            key=planned.id,
            checks=each.checks,
            allow_unchanged=stored.allow_unchanged,
            **{name: getattr(planned, name) for name in ("task", "variables", "reads", "writes", "guarded")},
        )
        outputs.append(StoredOutput(order, each.attempt))
    verdicts = submission.checker(outputs, plan, submission.source, submission.read)
    if settings.WAVECARD_EMBEDDED and (broken := next((v for v in verdicts if v.broken), None)):
        raise Refused(f"{broken.reason}\nSo no stored output could be checked. Nothing was changed.")
    submission.verdicts.update(zip((each.name for each in due), verdicts, strict=True))
    return True
