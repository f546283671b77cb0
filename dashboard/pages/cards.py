"""A wave's card, and the two things done on it: answering an item, and judging an output of the sample."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_http_methods, require_safe

from coordination.cards import answers
from coordination.errors import BadInput, Refused
from coordination.models import Item, Sample, Wave
from dashboard.accounts.roles import requires
from dashboard.pages.frame import Context, live
from dashboard.pages.presenters import wording
from dashboard.pages.presenters.card import Card, address, standing_in
from dashboard.pages.presenters.evidence import Evidence
from dashboard.pages.presenters.marks import number as whole_number


@require_safe
def card(request: HttpRequest, name: str, number: int) -> HttpResponse:
    wave = get_object_or_404(Wave.objects.select_related("job"), job__name=name, number=number)
    asked = wave.items.filter(pk=whole_number(request.GET.get("item"))).first()
    return _show(request, wave, asked, whole_number(request.GET.get("sample")))


@require_http_methods(["GET", "POST"])
@requires("reviewer")
def answer(request: HttpRequest, pk: int) -> HttpResponse:
    item = get_object_or_404(Item.objects.select_related("wave__job"), pk=pk)
    if request.method == "GET":  # a refusal leaves the browser at this address
        return redirect(address(item))
    choice, note = request.POST.get("answer", ""), request.POST.get("note", "")
    try:
        orders = [] if choice == "later" else _ticked(request, item)
        decision = answers.answer(item.pk, choice, request.user.get_username(), note, orders)
    except answers.Outdated as error:
        refusal = f"Your answer was not taken. {wording.gone(error.item)}"
        if error.successor:
            refusal += " This is what is asked now."
        return _show(request, item.wave, error.successor or error.item, refusal=refusal, note=note)
    except Refused as error:
        ticked = request.POST.getlist("orders")
        return _show(request, item.wave, item, refusal=str(error), note=note, ticked=ticked)
    messages.success(request, f"{wording.past(decision.answer).capitalize()}: {item.title}")
    return redirect(address(Card(item.wave, item).next_open or item))


@require_http_methods(["GET", "POST"])
@requires("reviewer")
def verdict(request: HttpRequest, pk: int) -> HttpResponse:
    sample = get_object_or_404(Sample.objects.select_related("batch__wave__job"), pk=pk)
    wave, note = sample.batch.wave, request.POST.get("note", "")
    if request.method == "GET":
        return redirect("card", wave.job.name, wave.number)
    item = get_object_or_404(wave.items, pk=whole_number(request.POST.get("item")))
    try:
        answers.give_verdict(sample.pk, request.POST.get("verdict", ""), request.user.get_username(), note)
    except Refused as error:
        return _show(request, wave, standing_in(item), sample.pk, refusal=str(error), verdict_note=note)
    item.refresh_from_db()
    unread = sample.batch.samples.filter(verdict="", attempt__approval=None).exclude(attempt__latest_of=None)
    following = unread.filter(rank__gt=sample.rank).first() or unread.first()
    return redirect(address(standing_in(item)) + (f"&sample={following.pk}#sample" if following else ""))


def _ticked(request: HttpRequest, item: Item) -> list[str]:
    """Orders come as places in the item, since a form does not carry every character of an id intact."""
    field = forms.TypedMultipleChoiceField(
        choices=[(place, "") for place in range(item.count)], coerce=int, required=False
    )
    try:
        return [item.orders[place] for place in field.clean(request.POST.getlist("orders"))]
    except forms.ValidationError:
        raise BadInput("One of the ticked orders is not part of this item.") from None


def _show(
    request: HttpRequest, wave: Wave, item: Item | None, sample: int = 0, **refused: object
) -> HttpResponse:
    card = Card(wave, item)

    def build() -> Context:
        evidence = card.item and Evidence(card.item, sample, request.GET.get("page"))
        return {"job": wave.job, "card": card, "item": card.item, "evidence": evidence, **refused}

    return live(request, "pages/card.html", wave.job.seq, build, url=card.url, status=409 if refused else 200)
