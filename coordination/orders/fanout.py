"""Issues the orders of steps with `from`, which are known only once an earlier step has been approved."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from coordination.db import store
from coordination.db.bulk import save_all
from coordination.db.events import record_event
from coordination.errors import BadInput
from coordination.models import Event, Job, Step
from coordination.orders import issuing
from coordination.orders.matching import Matching
from coordination.queries import progress
from coordination.queries.steps import trials_of
from coordination.rules.dependencies import Resolution
from coordination.rules.files import Read, Tree, changed
from coordination.rules.status import WITH_RESULT
from coordination.rules.text import storable

if TYPE_CHECKING:
    from coordination.plans.expand import Expansion
    from coordination.plans.spec import Plan

FANNED_OUT = "step.fanned-out"


def issue_due(job: Job, resolution: Resolution, keep: Collection[str] = ()) -> Matching | None:
    """Issues the orders of the first step whose sources have newly settled. Returns None if there is none."""
    for step in (step for step in _deferred(job) if step.kind != Step.Kind.TRIAL):
        needs = resolution.needs[step.name]
        outputs = [] if needs.gone else list(needs.outputs or ())
        if (needs.approved or needs.gone) and step.issued_from != outputs:
            steps = [step, *trials_of(step, current=False)]  # together, as orders pass between them
            names = [] if needs.gone else [each.name for each in steps if each.current]
            try:
                expanded, step.problem = [_expand_stored(job, name) for name in names], ""
            except BadInput as error:
                expanded, step.problem = [], storable(str(error))
            planned = [order for each in expanded for order in each.orders]
            warnings = list(dict.fromkeys(storable(text) for each in expanded for text in each.warnings))
            for each in steps:
                each.issued_from = outputs
            save_all(steps, "issued_from", "problem")
            matching = issuing.issue(job, steps, planned, keep)
            record_event(
                job, FANNED_OUT, step=step.name, orders=len(planned), problem=step.problem, warnings=warnings
            )
            return matching
    return None


def forecast(job: Job, step_ids: Collection[int]) -> Iterator[tuple[Step, int, str]]:
    """Yields each step that fans out over these, how many orders it would issue, and a remark.

    With orders, that is its warnings. Without any, it is why the step cannot issue them.
    """
    deferred = _deferred(job)
    names = set(job.steps.filter(pk__in=step_ids).values_list("name", flat=True) if deferred else ())
    for step in deferred:
        unissued = job.steps.filter(name__in=step.needs, issued_from=None, deferred=True)
        if names.isdisjoint(step.needs) or unissued.exists():
            continue
        try:
            expanded = _expand_stored(job, step.name)
        except BadInput as error:
            yield step, 0, str(error)
        else:
            remark = storable(" ".join(expanded.warnings)) if expanded.orders else ""
            yield step, len(expanded.orders), remark


def warnings_since(job: Job, seq: int) -> list[str]:
    """Returns the warnings of each step's latest fan-out after that event, up to the job's `seq`."""
    events = Event.objects.filter(job=job, kind=FANNED_OUT, seq__gt=seq, seq__lte=job.seq).order_by("seq")
    latest = {data["step"]: data.get("warnings", []) for data in events.values_list("data", flat=True)}
    return [text for warnings in latest.values() for text in warnings]


def _deferred(job: Job) -> list[Step]:
    return [step for step in progress.special_steps(job) if step.deferred and step.current]


def _expand_stored(job: Job, name: str) -> "Expansion":
    rows = job.orders.planned().values_list("key", "digest", "kept_for")
    known = {key: kept_for or digest for key, digest, kept_for in rows}
    return expand_deferred(job, store.plan(job), name, store.source(job).tree, store.read, known)


def expand_deferred(
    job: Job, plan: "Plan", name: str, tree: Tree, read: Read, known: dict[str, str]
) -> "Expansion":
    """Returns the orders and warnings that the step gets from what its sources have written so far."""
    # Imported here: most jobs have no such step, and these bring in the template and YAML libraries.
    from coordination.plans.expand import expand_step
    from coordination.plans.reading import PlanFile
    from coordination.plans.waves import plan_steps

    sources = next(step.sources for step in plan_steps(plan) if step.id == name)
    outputs = {source: _written(job, source) for source in sources}
    file = PlanFile(plan, Path(job.name), plain=store.source(job).plain)
    return expand_step(file, name, tree, read, outputs, known)


def _written(job: Job, name: str) -> Tree:
    """Returns the files that a step's own orders wrote, as the last of them or a repair left them."""
    results = job.orders.planned().filter(status__in=WITH_RESULT, held=False)
    own = list(results.filter(step__name=name).values_list("latest__output", flat=True))
    paths = {change.path for output in store.outputs(own).values() for change in output.changes}
    repairs = results.filter(step__kind=Step.Kind.REPAIR, step__wave__steps__name=name)
    heads = [*own, *repairs.values_list("latest__output", flat=True)]
    return changed({}, (change for change in store.history(heads) if change.path in paths))
