"""Goes on with the alternative that a person picked.

A pick is a changed plan, in which the step is as the alternative has it. The trial's orders have the digests
that this gives the pilot, so they move into the step with their outputs.
"""

from django.db.models import Q

from coordination.actions.compare_plan import diff_plan
from coordination.actions.keeping import resubmission
from coordination.actions.prepare_plan import Submission
from coordination.actions.revising import revise
from coordination.actions.screen import screen_for_cards
from coordination.db.events import record_event
from coordination.models import Decision, Item
from coordination.orders import statuses, transitions
from coordination.plans.picks import Pick
from coordination.queries.steps import trials_of
from coordination.queries.summaries import FLAGGED, SCREENED
from coordination.queries.versions import ChangedMeanwhile, version
from coordination.review import amending
from coordination.rules.alternatives import picked_by, trial_step
from coordination.rules.status import Status


def prepare(item_id: int, choice: str) -> Submission | None:
    """Returns the plan that this answer would submit, if it is a pick. Its slow parts take no lock."""
    item = Item.objects.filter(pk=item_id, kind=Item.Kind.COMPARE).first()
    if item is None or (answer := item.recommendation if choice == "yes" else choice) not in item.answers:
        return None
    screen_for_cards(item.wave)
    pick = Pick(item.topic, picked_by(answer), sorted(map(picked_by, item.answers)))
    return resubmission(item.job, picked=[pick])


def apply(item: Item, decision: Decision, submission: Submission) -> None:
    """Approves the alternative's unflagged outputs, and lets the rest run. The caller advances the job."""
    job, name = item.job, picked_by(decision.answer)
    if submission.version != version(job):
        raise ChangedMeanwhile(job.name, job)
    item.state = Item.State.ANSWERED
    item.save(update_fields=["state"])
    record_event(
        job, "alternative.picked", actor=decision.actor, decision=decision.pk, step=item.topic, name=name
    )
    trials = job.orders.planned().filter(step__in=trials_of(job.steps.get(name=item.topic)))
    chosen = Q(step__name=trial_step(item.topic, name))
    transitions.supersede(job, list(trials.exclude(chosen).light()))  # first, as some may have its digests
    clean = trials.filter(chosen, SCREENED, status=Status.DONE, latest__approval=None).exclude(FLAGGED)
    transitions.approve(job, dict(clean.values_list("latest", "latest__output")), decision)

    revise(job, submission, diff_plan(job, submission), decision.actor)
    while amending.fan_out(job, statuses.refresh_job(job)):
        pass
    step = job.steps.filter(name=item.topic)
    step.update(piloting=False)
    if decision.note:
        transitions.attach_note_to_steps(decision, step)
