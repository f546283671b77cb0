"""Finds the other outputs of a step that have the fault of one. The search is in the address."""

import json
from dataclasses import asdict

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from django_htmx.http import HttpResponseClientRefresh

from coordination.actions import searching
from coordination.db import store
from coordination.errors import BadInput, NotFound, Refused
from coordination.models import Attempt, Job, Route, Step
from coordination.plans.kept_checks import KeptCheck
from coordination.queries import progress
from coordination.queries.steps import find_step
from coordination.review import searches
from coordination.review.searches import Search
from coordination.rules.searches import LONGEST, Query, Way
from dashboard.accounts.roles import Role, demand
from dashboard.pages.forms import shown
from dashboard.pages.layout import Context, live
from dashboard.pages.presenters.chosen import Chosen
from dashboard.pages.presenters.work import Work
from dashboard.parameters import number, own_address

TEMPLATE = "results/find.html"
EXAMPLES = 8  # on a page


def role_for(query: Query) -> Role:
    """Returns the role that starts, stops or keeps a search. A command is as powerful as a plan."""
    return "operator" if query.by == Way.COMMAND else "reviewer"


@require_http_methods(["GET", "HEAD", "POST"])
@never_cache
def find_others(request: HttpRequest, name: str, step: str) -> HttpResponse:
    if request.method == "POST":
        demand(request, "reviewer")
    job, asked = get_object_or_404(Job, name=name), request.GET
    try:
        found = find_step(job, step)
    except NotFound as error:
        raise Http404(str(error)) from None
    outputs = Attempt.objects.filter(order__step=found).exclude(output="").select_related("order")
    like = get_object_or_404(outputs, pk=number(asked["like"])) if asked.get("like") else None
    if not asked.get("text"):
        return render(request, TEMPLATE, _around(request, found, like))
    try:
        by, absent, agent = asked.get("by", Way.TEXT), bool(asked.get("absent")), asked.get("agent", "")
        search = Search(
            found, searching.read_query(found, by, asked["text"], absent=absent, agent=agent), like
        )
        if request.method == "POST":
            _press(request, search)
            return redirect(request.get_full_path())
        return _show(request, search)
    except Refused as error:
        return render(request, TEMPLATE, {**_around(request, found, like), "refusal": str(error)}, status=422)


def _press(request: HttpRequest, search: Search) -> None:
    demand(request, role_for(search.query))
    press, actor = request.POST.get("press"), request.user.get_username()
    try:
        if press == "stop":
            messages.success(request, searching.stop(search, actor))
        elif press in ("try", "all") and (extent := shown(request, press)):
            messages.success(
                request, searching.start(search, actor, trial=press == "try", shown=extent).report
            )
        else:
            raise BadInput("This form does not say what its page showed. Load the page again.")
    except Refused as error:
        messages.error(request, str(error))


def _show(request: HttpRequest, search: Search) -> HttpResponse:
    """Polls only while orders run. The page then loads again, so no poll replaces a note being typed."""

    def build() -> Context:
        return {**_around(request, search.step, search.like), **_results(request, search)}

    if search.under_way:
        seconds = 2 if len(search.outputs) < 1000 else 10
        return live(request, TEMPLATE, search.step.job.seq, build, seconds=seconds)
    if "Wavecard-Seen" in request.headers:
        return HttpResponseClientRefresh()
    return render(request, TEMPLATE, build())


def _around(request: HttpRequest, step: Step, like: Attempt | None) -> Context:
    back = own_address(request.GET.get("next", ""), reverse("results", args=[step.job.name, step.name]))
    by = request.GET.get("by")
    kept = {key: request.GET[key] for key in ("like", "next") if key in request.GET}

    def address(query: Query) -> str:
        terms = {key: value for key, value in asdict(query).items() if value}
        return reverse("find-others", args=[step.job.name, step.name], query=kept | terms)

    return {
        "job": step.job,
        "step": step,
        "back": back,
        "kept": kept,
        "ways": list(Way),
        "by": by if by in list(Way) else Way.TEXT,
        "longest": LONGEST,
        "readers": searching.readers(step),
        "earlier": [(query, address(query)) for query in searches.earlier(step)],
        "work": like and Work(like.order, like),
        "note": searches.note_on(like) if like else "",
    }


def _results(request: HttpRequest, search: Search) -> Context:
    step, query = search.step, search.query
    check = searching.check_of(search)
    keep = {"check": json.dumps(check), "next": request.get_full_path()}
    return {
        "search": search,
        "role": role_for(query),
        "press": "try" if search.untried else "all",
        "effect": searching.effect_of(search, trial=search.untried),
        "asked": len(search.answers) + len(search.under_way),
        "held": search.own_step and progress.blocker_of(Route.of(search.own_step)),
        "page": Paginator(search.matches, EXAMPLES).get_page(request.GET.get("page")),
        "chosen": Chosen(step.job, [hit.attempt_id for hit in search.matches], search.note),
        "keep": reverse("keep-check", args=[step.job.name, step.name], query=keep),
        "is_check": KeptCheck(step.name, check).is_in(store.plan(step.job)),
    }
