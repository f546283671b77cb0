"""Takes what a person does while reading outputs: a verdict, a larger sample, a check for a flag."""

import json
from collections.abc import Callable

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from coordination.actions import answers, judging
from coordination.cards.scope import NoteFor
from coordination.errors import Refused
from coordination.models import Attempt, Item, Sample
from coordination.review.summaries import check_for
from coordination.review.tallies import Tally
from dashboard.accounts.roles import requires
from dashboard.pages.cards import note_for, show
from dashboard.pages.forms import shown
from dashboard.pages.presenters.card import current_item
from dashboard.pages.presenters.reading import Reading, address
from dashboard.parameters import number


@require_safe
def read_on(request: HttpRequest, pk: int) -> HttpResponse:
    """Leads to the next thing to read. Sending outputs back replaces the item, so it follows that."""
    item = current_item(_item(pk))
    if item.state == Item.State.ANSWERED:  # `approve: unflagged` took those that were marked as fine
        item = item.successor() or item
    if item.state == Item.State.WITHDRAWN:
        return redirect("card", item.wave.job.name, item.wave.number)
    look = Reading(item).next
    return redirect(look.url if look else address(item))


@require_http_methods(["GET", "POST"])
@requires("reviewer")
def verdict(request: HttpRequest, pk: int) -> HttpResponse:
    """Takes a verdict on an output of a sample, and goes on to the next that is unread."""
    sample = get_object_or_404(Sample.objects.select_related("attempt__order__step__wave__job"), pk=pk)

    def onward(item: Item) -> str:
        unread = Tally.of(sample.batch).unread if sample.batch else []
        following = next((each for each in unread if each.rank > sample.rank), next(iter(unread), None))
        return address(item, "sample", sample=following.pk) if following else address(item)

    return _judge(request, sample.attempt, onward, sample.pk)


@require_http_methods(["GET", "POST"])
@requires("reviewer")
def judge(request: HttpRequest, pk: int) -> HttpResponse:
    """Takes a verdict on one of a pilot's outputs, and comes back to its place in their list."""
    attempt = get_object_or_404(Attempt.objects.select_related("order__step__wave__job"), pk=pk)
    page = number(request.POST.get("page"))
    return _judge(request, attempt, lambda item: address(item, f"output-{pk}", page=page or 1))


def _judge(
    request: HttpRequest, attempt: Attempt, onward: Callable[[Item], str], sample: int = 0
) -> HttpResponse:
    wave, note = attempt.order.step.wave, request.POST.get("note", "")
    if request.method == "GET":  # a refusal leaves the browser at this address
        return redirect("card", wave.job.name, wave.number)
    item = get_object_or_404(wave.items, pk=number(request.POST.get("item")))
    try:
        decision = judging.judge(
            attempt.pk,
            request.POST.get("verdict", ""),
            request.user.get_username(),
            note,
            note_for=note_for(request) or NoteFor.ORDERS,
            shown=shown(request, "defect"),
        )
    except Refused as error:
        item, refusal = current_item(item), str(error)
        return show(
            request, wave, item, sample, refusal=refusal, verdict_note=note, refused_output=attempt.pk
        )
    if decision:
        messages.success(request, answers.report(decision))
    item.refresh_from_db()
    now = current_item(item)
    if now.recommendation != item.recommendation:
        advice = "read first" if Reading(now).next else now.recommendation
        messages.warning(request, f"The recommendation has changed, to {advice}.")
    return redirect(onward(now))


@require_http_methods(["GET", "POST"])
@requires("reviewer")
def draw(request: HttpRequest, pk: int) -> HttpResponse:
    item = _item(pk)
    if request.method == "POST":
        batch = get_object_or_404(item.wave.batches.only("pk", "wave"), pk=number(request.POST.get("batch")))
        size, actor = number(request.POST.get("size")), request.user.get_username()
        try:
            effect = judging.draw_more(batch.pk, size, actor, shown=shown(request, "draw"))
            messages.success(request, effect.report)
        except Refused as error:
            messages.warning(request, str(error))
    return redirect("read-on", item.pk)


@require_safe
@requires("reviewer")
def check_for_flag(request: HttpRequest, pk: int, step: str, kind: str) -> HttpResponse:
    """Leads to the page that keeps a check against this kind of flag, if any check can tell them apart."""
    item = _item(pk)
    check = check_for(get_object_or_404(item.wave.steps, name=step), kind)
    if check is None:
        messages.warning(request, "No built-in check can tell these outputs from the others.")
        return redirect(address(current_item(item), "flags", flag=kind))
    query = {"check": json.dumps(check), "next": reverse("read-on", args=[item.pk])}
    return redirect(reverse("keep-check", args=[item.wave.job.name, step], query=query))


def _item(pk: int) -> Item:
    return get_object_or_404(Item.objects.select_related("job", "wave__job").defer("orders"), pk=pk)
