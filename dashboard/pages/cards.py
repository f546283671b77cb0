"""Shows a wave's card, and takes an answer to an item."""

from collections.abc import Sequence

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_http_methods, require_safe

from coordination.actions import answers
from coordination.actions.screen import screen_for_cards
from coordination.cards.scope import NoteFor
from coordination.errors import BadInput, Refused
from coordination.models import Decision, Item, Summary, Wave
from dashboard.accounts.roles import requires
from dashboard.pages.forms import shown
from dashboard.pages.layout import Context, live
from dashboard.pages.presenters import wording
from dashboard.pages.presenters.answering import RETRY_WITH, Answering
from dashboard.pages.presenters.card import Card
from dashboard.pages.presenters.evidence import Evidence
from dashboard.pages.presenters.reading import address
from dashboard.parameters import number as whole_number

SCREENING = 1  # seconds


@require_safe
def card(request: HttpRequest, name: str, number: int) -> HttpResponse:
    wave = get_object_or_404(Wave.objects.select_related("job"), job__name=name, number=number)
    screened = "HX-Request" not in request.headers and screen_for_cards(wave, SCREENING)
    asked = wave.items.filter(pk=whole_number(request.GET.get("item"))).first()
    # An action that leads here, or the work that it started, may have withdrawn the item since.
    acted = "HX-Request" not in request.headers and messages.get_messages(request)
    if acted and asked and (now := asked.renewed()).state == Item.State.WITHDRAWN:
        return redirect(address(other)) if (other := now.successor()) else redirect("card", name, number)
    try:
        ticked = _ticked(request.GET, asked) if asked else []
    except BadInput:
        ticked = []
    return show(request, wave, asked, whole_number(request.GET.get("sample")), ticked, screened=screened)


@require_http_methods(["GET", "POST"])
@requires("reviewer")
def answer(request: HttpRequest, pk: int) -> HttpResponse:
    item = get_object_or_404(Item.objects.select_related("wave__job"), pk=pk)
    if request.method == "GET":  # a refusal leaves the browser at this address
        return redirect(address(item))
    choice, note, actor = (
        request.POST.get("answer", ""),
        request.POST.get("note", ""),
        request.user.get_username(),
    )
    chosen, ticked = item.recommendation if choice == "yes" else choice, []
    try:
        ticked = [] if choice == "later" else _ticked(request.POST, item)
        extent, agent = shown(request, chosen), None
        if choice.startswith(RETRY_WITH):
            choice, chosen, agent = "retry", "retry", choice.removeprefix(RETRY_WITH)
        on_screen = item.renewed() if extent else item  # a live page shows the newest figures
        decision = answers.answer(
            on_screen.pk, choice, actor, note, ticked, note_for=note_for(request), shown=extent, agent=agent
        )
    except answers.Outdated as error:
        repeated = error.item.decisions.filter(actor=actor, answer=chosen, note=answers.clean_note(note))
        if first := repeated.first():  # a second press
            return _go_on(request, first, error.item)
        refusal = f"Your answer was not taken. {wording.gone(error.item)}"
        if error.successor:
            refusal += " This is what is asked now."
        return show(request, item.wave, error.successor or error.item, 0, ticked, refusal=refusal, note=note)
    except Refused as error:
        item.refresh_from_db()
        return show(request, item.wave, item, 0, ticked, refusal=str(error), note=note)
    return _go_on(request, decision, decision.item or item)


def _go_on(request: HttpRequest, decision: Decision, item: Item) -> HttpResponse:
    """Reports a decision, and redirects to the card's next open item."""
    messages.success(request, answers.report(decision))
    return redirect(address(Card(item.wave, item).next_open or item))


def _ticked(sent: QueryDict, item: Item) -> list[str]:
    """Returns the ids of the ticked orders, which the form sends as their places in the item."""
    if not (places := sent.getlist("orders")):
        return []
    field = forms.TypedMultipleChoiceField(choices=[(place, "") for place in range(item.count)], coerce=int)
    try:
        return [item.orders[place] for place in field.clean(places)]
    except forms.ValidationError:
        raise BadInput("One of the ticked orders is not part of this item.") from None


def note_for(request: HttpRequest) -> NoteFor | None:
    """Returns the person's choice. A new tick keeps only a choice that differs from the usual one."""
    sent = (request.POST or request.GET).get("note_for")
    if sent == request.GET.get("usual"):
        return None
    return next((each for each in NoteFor if each == sent), None)


def show(
    request: HttpRequest,
    wave: Wave,
    asked: Item | None,
    sample: int = 0,
    ticked: Sequence[str] = (),
    *,
    screened: bool = False,
    **refused: object,
) -> HttpResponse:
    """Renders the card.

    An open page polls the item that its ticks are places in, and shows that one's newest figures.
    """
    polled = "HX-Request" in request.headers
    card = Card(wave, asked and asked.renewed(), sample, choose=not polled, screened=screened)

    def build() -> Context:
        item = card.item
        return {
            "job": wave.job,
            "card": card,
            "item": item,
            "evidence": item and Evidence(card.reading(item), request.GET),
            "form": item and item.state in Item.PENDING and Answering(item, ticked, note_for(request) or ""),
            **refused,
        }

    url = address(asked) if asked and polled else card.url
    progress = Summary.objects.filter(step__wave=wave, screened=True).count()  # which makes no event
    facts = (wave.job.seq, ticked, progress)
    return live(request, "pages/card.html", facts, build, url=url, status=409 if refused else 200)
