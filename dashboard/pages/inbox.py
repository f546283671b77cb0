from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coordination.models import Decision, Item, Job, Summary
from coordination.queries import flags
from dashboard.pages.layout import Context, every_job, live
from dashboard.pages.presenters.figures import overviews

MOST_ITEMS = 200
LATELY = 8


@require_safe
def inbox(request: HttpRequest) -> HttpResponse:
    waves = Item.objects.pending().values("wave")
    flagged = Summary.objects.filter(step__wave__in=waves, severity__isnull=False)  # screening has no event
    return live(request, "pages/inbox.html", [every_job(), flagged.count()], _inbox)


def _inbox() -> Context:
    items = Item.objects.select_related("job", "wave").defer("orders", "detail").order_by("wave_id", "pk")
    decisions = Decision.objects.select_related("job", "item__wave").defer("item__orders", "item__detail")
    waiting, later = (list(items.filter(state=s)[:MOST_ITEMS]) for s in (Item.State.OPEN, Item.State.LATER))
    return {
        "open": waiting,
        "later": later,
        "flagged": [(pk, count) for pk, count in flags.counts([*waiting, *later]).items() if count],
        "decisions": decisions.order_by("-pk")[:LATELY],
        "jobs": overviews(Job.objects.filter(cancelled=False).order_by("-changed_at")[:5]),
    }
