from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from coordination.db import database
from coordination.queries.workers import listed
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

    if not tokens.holder(tokens.sent_with(request) or ""):
        refusal = "This takes an API token. Make one with `wavecard user token NAME`.\n"
        return HttpResponse(refusal, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})
    return HttpResponse(exposition(), CONTENT_TYPE)


@require_safe
def workers(request: HttpRequest) -> HttpResponse:
    found = listed()
    return live(request, "pages/workers.html", found, lambda: {"workers": found})
