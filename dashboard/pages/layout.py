"""Builds what surrounds every page: the inbox's count, the banners, and the poll that keeps a page live."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

from django.conf import settings
from django.db.models import Count, Max, Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers
from django.utils.functional import SimpleLazyObject

from coordination.models import Item, Job
from coordination.queries import heartbeats, queues
from coordination.rules.files import digest
from dashboard import notifications

Context = Mapping[str, object]


@dataclass(frozen=True)
class Layout:
    waiting: int
    full_disk: str
    no_worker: bool
    unserved: list[str]  # unfinished jobs that no running worker takes
    unserved_queues: list[str]
    unsandboxed: list[str]  # hosts
    failures: list[str]

    @classmethod
    def now(cls) -> Self:
        workers = list(heartbeats.alive())
        served = {worker.job_id for worker in workers}
        unfinished = Job.objects.filter(finished_at=None, cancelled=False).order_by("name")
        unserved = unfinished.none() if None in served else unfinished.exclude(pk__in=filter(None, served))
        return cls(
            waiting=Item.objects.filter(state=Item.State.OPEN).count(),
            full_disk=heartbeats.full_disk(workers),
            no_worker=not workers,
            unserved=list(unserved.values_list("name", flat=True)[:5]),
            unserved_queues=queues.unserved(workers=workers),
            unsandboxed=sorted({worker.host for worker in workers if not worker.sandboxed}),
            failures=notifications.failures(),
        )

    @property
    def command(self) -> str:
        return "wavecard serve" if settings.WAVECARD_EMBEDDED else "wavecard worker"


@dataclass(frozen=True)
class Poll:
    url: str
    stamp: str
    seconds: int


def context(request: HttpRequest) -> Context:
    """Adds the layout to a template's context. It is lazy, since the admin's pages have no use for it."""
    if not request.user.is_authenticated:
        return {}
    return {"layout": SimpleLazyObject(Layout.now), "company_sign_in": bool(settings.WAVECARD_OIDC)}


def every_job() -> object:
    """Returns facts that change whenever any job does."""
    return Job.objects.aggregate(Count("pk"), Max("pk"), Sum("seq"))


def live(
    request: HttpRequest,
    template: str,
    facts: object,
    build: Callable[[], Context],
    *,
    url: str = "",
    seconds: int = 2,
    status: int = 200,
) -> HttpResponse:
    """Renders a page that polls `url`. While `facts` are as the poller last saw them, nothing is built."""
    layout = Layout.now()
    poll = Poll(url or request.get_full_path(), digest(repr((layout, facts)).encode())[:16], seconds)
    if request.headers.get("Wavecard-Seen") == poll.stamp:
        response = HttpResponse(status=204)
    else:
        response = render(request, template, {**build(), "layout": layout, "poll": poll}, status=status)
    add_never_cache_headers(response)  # or Back would show an item as it was before its answer
    return response
