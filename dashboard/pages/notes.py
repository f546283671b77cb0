"""Shows a job's messages and notes, and the lessons that are kept from them."""

from django.contrib import messages as toasts
from django.core.paginator import Paginator
from django.db.models import Count, F, Max, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from coordination.errors import Refused
from coordination.models import Job, Note
from coordination.rules.text import storable
from coordination.team import messages, notes
from dashboard.accounts.roles import requires
from dashboard.pages.layout import Context, live
from dashboard.parameters import number

TOPICS = 20


@require_safe
def job_messages(request: HttpRequest, name: str) -> HttpResponse:
    return _messages(request, get_object_or_404(Job, name=name))


@require_safe
def job_notes(request: HttpRequest, name: str) -> HttpResponse:
    job = get_object_or_404(Job, name=name)
    written = job.notes.exclude(kind=Note.Kind.MESSAGE)
    return live(request, "pages/notes.html", job.seq, lambda: {"job": job, **_found(request, written)})


@require_safe
def lessons(request: HttpRequest) -> HttpResponse:
    facts = notes.lessons().aggregate(Count("pk"), Max("pk"))
    return live(request, "pages/lessons.html", facts, lambda: _found(request, notes.lessons()))


@require_POST
@requires("operator")
def send(request: HttpRequest, name: str) -> HttpResponse:
    job, typed = get_object_or_404(Job, name=name), request.POST
    try:
        messages.send(job, typed.get("to", ""), typed.get("text", ""), request.user.get_username())
    except Refused as error:
        return _messages(request, job, refusal=str(error), typed=typed)
    toasts.success(request, "Sent. An agent gets it when it next reads its inbox.")
    order = number(typed.get("order"))
    return redirect("order", name, order) if order else redirect("messages", name)


@require_POST
@requires("operator")
def keep(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    note = get_object_or_404(Note, job__name=name, pk=pk)
    try:
        lesson = notes.keep_lesson(note.pk, request.user.get_username())
        toasts.success(request, f"Kept. Later jobs get it with `lessons: [{lesson.topic}]` in their plan.")
    except Refused as error:
        toasts.error(request, str(error))
    return redirect("notes", name)


@require_POST
@requires("operator")
def retire(request: HttpRequest, pk: int) -> HttpResponse:
    try:
        notes.retire_lesson(pk)
        toasts.success(request, "Retired. It goes into no more briefs.")
    except Refused as error:
        toasts.error(request, str(error))
    return redirect("lessons")


def _messages(request: HttpRequest, job: Job, **refused: object) -> HttpResponse:
    def build() -> Context:
        return {"job": job, **_found(request, job.notes.filter(kind=Note.Kind.MESSAGE)), **refused}

    url = reverse("messages", args=[job.name], query=request.GET)
    return live(request, "pages/messages.html", job.seq, build, url=url, status=409 if refused else 200)


def _found(request: HttpRequest, among: QuerySet[Note]) -> Context:
    text, topic = (storable(request.GET.get(key, "")) for key in ("q", "topic"))
    found = notes.search(among, text, topic).annotate(order=F("attempt__order"))
    return {
        "page": Paginator(found, 25).get_page(request.GET.get("page")),
        "topics": among.values_list("topic").annotate(count=Count("pk")).order_by("-count", "topic")[:TOPICS],
        "text": text,
        "topic": topic,
    }
