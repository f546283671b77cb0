from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from coordination.actions import answers, steering
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Order
from coordination.team.messages import stalled
from dashboard.accounts.roles import requires
from dashboard.pages.forms import shown
from dashboard.pages.layout import Context, live
from dashboard.pages.presenters.team import Family
from dashboard.pages.presenters.timeline import Timeline
from dashboard.pages.presenters.work import Work
from dashboard.pages.rendering import files

FILES_A_PAGE = 10


def find(name: str, pk: int) -> Order:
    orders = Order.objects.select_related(
        "job", "step__wave", "step__agent", "latest", "subject__order", "parent"
    )
    return get_object_or_404(orders, job__name=name, pk=pk)


@require_safe
def order(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    return _show(request, find(name, pk))


@require_safe
def attempt(request: HttpRequest, name: str, pk: int, number: int) -> HttpResponse:
    order = find(name, pk)
    attempt = get_object_or_404(order.attempts, number=number)
    page = Paginator(store.output(attempt.output).changes, FILES_A_PAGE).get_page(request.GET.get("page"))
    context = {"job": order.job, "order": order, "attempt": attempt, "page": page}
    return render(request, "pages/attempt.html", context | {"files": list(map(files.changed, page))})


@require_POST
@requires("operator")
def steer(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    order, actor = find(name, pk), request.user.get_username()
    command, note = request.POST.get("command", ""), request.POST.get("note", "")
    try:
        decision = steering.steer_orders(order.job, [order], command, actor, note, shown(request, command))
    except Refused as error:
        return _show(request, find(name, pk), refusal=str(error), note=note)
    messages.success(request, answers.report(decision))
    return redirect("order", name, pk)


def _show(request: HttpRequest, order: Order, **refused: object) -> HttpResponse:
    running = list(order.attempts.live().values_list("tail", "progress"))
    silent = bool(running) and stalled().filter(order=order).exists()

    def build() -> Context:
        return {
            "job": order.job,
            "order": order,
            "timeline": Timeline(
                order, request.GET.get("page"), asked="steer" in request.GET or bool(refused)
            ),
            "work": Work(order),
            "family": Family(order),
            "stalled": silent,
            **refused,
        }

    url = reverse("order", args=[order.job.name, order.pk], query=request.GET)
    facts = (order.job.seq, running, silent)
    return live(request, "pages/order.html", facts, build, url=url, status=409 if refused else 200)
