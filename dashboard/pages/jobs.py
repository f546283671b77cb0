from decimal import Decimal

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST, require_safe

from coordination.actions import steering
from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.models import Job
from coordination.queries import capacity
from coordination.rules.text import storable
from coordination.team.messages import stalled
from dashboard.accounts.roles import requires
from dashboard.pages.forms import shown
from dashboard.pages.layout import Context, every_job, live
from dashboard.pages.presenters.figures import Figures, overviews
from dashboard.pages.presenters.grid import Grid, Selection
from dashboard.pages.presenters.history import lines
from dashboard.pages.presenters.plot import plot
from dashboard.pages.presenters.team import Team
from workers import validate_plan

BUSY = 20_000  # events. A job past this is large, and its page takes long enough to build to poll less often.


class LimitsForm(forms.Form):
    slots = forms.IntegerField(required=False)
    budget = forms.DecimalField(required=False)


@require_safe
def jobs(request: HttpRequest) -> HttpResponse:
    def build() -> Context:
        page = Paginator(Job.objects.order_by("-pk"), 25).get_page(request.GET.get("page"))
        return {"page": page, "jobs": overviews(page)}

    return live(request, "pages/jobs.html", every_job(), build)


@require_safe
def job(request: HttpRequest, name: str) -> HttpResponse:
    job = get_object_or_404(Job, name=name)
    progress = list(job.attempts.live().order_by("pk").values_list("progress", flat=True))
    silent = set(stalled().filter(job=job).values_list("order", flat=True))  # no event tells of it

    def build() -> Context:
        figures = Figures(job)
        return {
            "job": job,
            "figures": figures,
            "cancelling": None if job.finished_at else steering.job_effect(job, "cancel"),
            "grid": Grid(job, figures.by_step, Selection.parse(request.GET), request.GET.get("page"), silent),
            "stalled": silent,
            "team": Team(job),
            "plot": plot(job, figures.counts),
            "lines": lines(job, job.events.order_by("-seq")[:6]),
        }

    return live(
        request,
        "pages/job.html",
        (job.seq, progress, sorted(silent), capacity.of_job(job)),
        build,
        seconds=10 if job.seq > BUSY else 2,
    )


@require_safe
def history(request: HttpRequest, name: str) -> HttpResponse:
    job = get_object_or_404(Job, name=name)
    events = job.events.order_by("-seq")
    if text := storable(request.GET.get("q", "")).strip()[:200]:
        events = events.filter(Q(order__mentions=text) | Q(kind__mentions=text) | Q(actor__mentions=text))

    def build() -> Context:
        page = Paginator(events, 100).get_page(request.GET.get("page"))
        return {"job": job, "page": page, "lines": lines(job, page), "text": text}

    return live(request, "pages/history.html", job.seq, build, seconds=5)


@require_POST
@requires("operator")
def steer(request: HttpRequest, name: str) -> HttpResponse:
    job = get_object_or_404(Job, name=name)
    command = request.POST.get("command", "")
    try:
        effect = steering.steer_job(job, command, request.user.get_username(), shown(request, command))
        messages.success(request, effect.report)
    except BadInput as error:
        return HttpResponseBadRequest(str(error))
    except Refused as error:
        messages.error(request, str(error))
    return redirect("job", job.name)


@require_POST
@requires("operator")
def limits(request: HttpRequest, name: str) -> HttpResponse:
    job = get_object_or_404(Job, name=name)
    try:
        steering.set_limits(job, request.user.get_username(), *_limits(request, job))
        if notice := capacity.of_job(job).notice:
            messages.warning(request, f"The new limits are saved. {notice}")
        else:
            messages.success(request, "The new limits are in force.")
    except Refused as error:
        messages.error(request, str(error))
    return redirect("job", job.name)


def _limits(request: HttpRequest, job: Job) -> tuple[int | None, Decimal | None]:
    form = LimitsForm(request.POST)
    if not form.is_valid():
        raise BadInput("Slots are a whole number, and a budget is a sum in US dollars, such as 20.00.")
    slots, budget = form.cleaned_data["slots"], form.cleaned_data["budget"]
    if budget is not None and (why := validate_plan.why_no_budget(store.plan(job))):
        raise Refused(why)
    return slots, budget
