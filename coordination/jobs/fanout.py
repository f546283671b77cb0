"""Steps with `from`, whose orders are known only once an earlier step has been approved."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from coordination import store
from coordination.errors import BadInput
from coordination.gate import record
from coordination.jobs import issuing
from coordination.models import Job, Step
from coordination.rules.board import Board
from coordination.rules.files import Read, Tree, changed
from coordination.rules.status import WITH_RESULT
from coordination.rules.words import storable

if TYPE_CHECKING:
    from coordination.jobs.submission import Submission
    from coordination.plans.expand import OrderDraft
    from coordination.plans.spec import Plan


def issue_due(job: Job, board: Board, keep: Collection[str] = ()) -> bool:
    for step in job.steps.filter(deferred=True, current=True).order_by("position"):
        needs = board.needs[step.name]
        outputs = [] if needs.gone else list(needs.outputs or ())
        if (needs.approved or needs.gone) and step.issued_from != outputs:
            try:
                drafts, step.problem = [] if needs.gone else _stored_drafts(job, step.name), ""
            except BadInput as error:
                drafts, step.problem = [], storable(str(error))
            step.issued_from = outputs
            step.save(update_fields=["issued_from", "problem"])
            issuing.issue(job, [step], drafts, keep)
            record(job, "step.fanned-out", step=step.name, orders=len(drafts), problem=step.problem)
            return True
    return False


def forecast(job: Job, step_ids: Collection[int]) -> Iterator[tuple[Step, int, str]]:
    """Per step that fans out over these steps' outputs: how many orders it would issue, or why it cannot."""
    names = set(job.steps.filter(pk__in=step_ids).values_list("name", flat=True))
    for step in job.steps.filter(deferred=True, current=True).order_by("position"):
        unissued = job.steps.filter(name__in=step.needs, issued_from=None, deferred=True)
        if names.isdisjoint(step.needs) or unissued.exists():
            continue
        try:
            yield step, len(_stored_drafts(job, step.name)), ""
        except BadInput as error:
            yield step, 0, str(error)


def redraft(job: Job, submission: "Submission", names: Collection[str]) -> list["OrderDraft"]:
    """What these deferred steps of a changed plan would give, if their sources stayed as they are."""
    known = {draft.id: draft.digest for draft in submission.expansion.orders}
    drafts: list[OrderDraft] = []
    for step in sorted(submission.expansion.steps, key=lambda step: step.wave):
        if step.deferred and step.id in names:
            try:
                new = _drafts(
                    job, submission.file.plan, step.id, submission.source.tree, submission.read, known
                )
            except BadInput:
                continue  # it goes on the card when its turn comes
            known |= {draft.id: draft.digest for draft in new}
            drafts += new
    return drafts


def _stored_drafts(job: Job, name: str) -> list["OrderDraft"]:
    rows = job.orders.planned().values_list("key", "digest", "kept_for")
    known = {key: kept_for or digest for key, digest, kept_for in rows}
    return _drafts(job, store.plan(job), name, store.source(job).tree, store.read, known)


def _drafts(
    job: Job, plan: "Plan", name: str, tree: Tree, read: Read, known: dict[str, str]
) -> list["OrderDraft"]:
    # Imported here: most jobs have no such step, and these bring in the template and YAML libraries.
    from coordination.plans.expand import expand_step
    from coordination.plans.reading import PlanFile
    from coordination.plans.waves import draft_steps

    sources = next(step.sources for step in draft_steps(plan) if step.id == name)
    outputs = {source: _written(job, source) for source in sources}
    return expand_step(PlanFile(plan, Path(job.name)), name, tree, read, outputs, known)


def _written(job: Job, name: str) -> Tree:
    """The files that a step's own orders wrote, as the last of them, or its wave's repair, left them."""
    results = job.orders.planned().filter(status__in=WITH_RESULT, held=False)
    own = list(results.filter(step__name=name).values_list("latest__output", flat=True))
    paths = {change.path for output in store.outputs(own).values() for change in output.changes}
    repairs = results.filter(step__kind=Step.Kind.REPAIR, step__wave__steps__name=name)
    heads = [*own, *repairs.values_list("latest__output", flat=True)]
    return changed({}, (change for change in store.history(heads) if change.path in paths))
