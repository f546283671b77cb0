"""Says whose checks are to be tested, and finds the tests that still hold."""

from django.db.models import Exists, OuterRef, QuerySet

from coordination.db import store
from coordination.models import Attempt, CheckTest, Item, Order, Step
from coordination.plans.spec import StepSpec
from coordination.queries import flags
from coordination.rules.files import canonical, digest
from coordination.rules.status import Status

VERSION = 1  # Raise it when the damage or the offers change, so that stored tests are made again.
KINDS = (Item.Kind.PILOT, Item.Kind.ACCEPT)


def spec_of(step: Step) -> StepSpec:
    return next(spec for spec in store.plan(step.job).all_steps if spec.id == step.name)


def testable(steps: QuerySet[Step]) -> list[Step]:
    """Keeps the plan's steps that have a passing output. An `improve` step is judged by its scorer."""
    done = Order.objects.planned().filter(step=OuterRef("pk"), status=Status.DONE)
    planned = steps.filter(Exists(done), kind=Step.Kind.PLAN, current=True, agent__isnull=False)
    return list(planned.select_related("job", "wave").order_by("position"))


def steps_of(item: Item) -> list[Step]:
    """Returns the steps whose pilot or first batch a pending item asks about."""
    if item.kind not in KINDS or item.state not in Item.PENDING or item.batch_id is None:
        return []
    steps = item.wave.steps.filter(name__in=flags.steps_of(item))
    earlier = item.wave.batches.filter(pk__lt=item.batch_id)
    if item.kind == Item.Kind.ACCEPT and earlier.exists():
        outputs = Attempt.objects.filter(order__step=OuterRef("pk"), order__superseded=False)
        steps = steps.exclude(Exists(outputs.filter(batch__in=earlier)))
    return testable(steps)


def current(step: Step) -> CheckTest | None:
    """Returns the step's test, unless the step has changed since."""
    return CheckTest.objects.filter(step=step, terms=terms_of(step)).first()


def terms_of(step: Step) -> str:
    """Returns a digest of the step as the plan has it, and of the files that its checks name."""
    from coordination.plans.expanding.checks import guarded_by  # Jinja is slow to import

    spec, tree = spec_of(step).dump(), store.source(step.job).tree
    return digest(canonical([VERSION, spec, [tree[path] for path in guarded_by(spec["checks"], tree)]]))
