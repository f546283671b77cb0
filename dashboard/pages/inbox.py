from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from coordination.models import Decision, Item, Job
from dashboard.pages.layout import Context, every_job, live
from dashboard.pages.presenters.figures import overviews

MOST_ITEMS = 200
LATELY = 8


@require_safe
def inbox(request: HttpRequest) -> HttpResponse:
    return live(request, "pages/inbox.html", every_job(), _inbox)


def _inbox() -> Context:
    items = Item.objects.select_related("job", "wave").defer("orders", "detail").order_by("wave_id", "pk")
    decisions = Decision.objects.select_related("job", "item__wave").defer("item__orders", "item__detail")
    return {
        "open": items.filter(state=Item.State.OPEN)[:MOST_ITEMS],
        "later": items.filter(state=Item.State.LATER)[:MOST_ITEMS],
        "decisions": decisions.order_by("-pk")[:LATELY],
        "jobs": overviews(Job.objects.filter(cancelled=False).order_by("-changed_at")[:5]),
    }
