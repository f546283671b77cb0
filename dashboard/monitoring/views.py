from dataclasses import dataclass
from datetime import datetime

from django.contrib.auth.decorators import login_not_required
from django.db.models import Count
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from coordination.db import database
from coordination.models import Attempt, Worker
from coordination.queries import capacity, heartbeats
from dashboard.accounts import tokens
from dashboard.pages.layout import live


@login_not_required
@require_safe
@never_cache
def health(request: HttpRequest) -> HttpResponse:
    """Says whether the database answers. Anyone may ask, so it says nothing of jobs or workers."""
    if database.answers():
        return JsonResponse({"status": "ok"})
    return JsonResponse({"status": "no database"}, status=503)


@login_not_required
@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    from dashboard.monitoring.metrics import CONTENT_TYPE, exposition

    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not tokens.holder(secret):
        refusal = "This takes an API token. Make one with `wavecard user token NAME`.\n"
        return HttpResponse(refusal, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(exposition(), CONTENT_TYPE)


@dataclass(frozen=True)
class Listed:
    worker: Worker
    slots: int
    busy: int
    silent_since: datetime | None
    remarks: list[str]


@require_safe
def workers(request: HttpRequest) -> HttpResponse:
    busy = dict(Attempt.objects.live().values_list("worker").annotate(Count("pk")))
    now = timezone.now()
    listed = [
        Listed(
            worker,
            capacity.of_worker(worker),
            busy.get(worker.name, 0),
            worker.alive_until - heartbeats.SILENCE if worker.alive_until <= now else None,
            [*filter(None, [worker.hold_up]), *(f"It cannot run {why}" for why in worker.lacks.values())],
        )
        for worker in Worker.objects.select_related("job").order_by("host", "started_at")
    ]
    listed.sort(key=lambda each: each.silent_since is not None)
    return live(request, "pages/workers.html", listed, lambda: {"workers": listed})
