"""Steers the jobs or orders that are selected in a list.

An action shows what it would do, and then does that to exactly those rows.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.core import signing
from django.core.exceptions import BadRequest
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from coordination.actions import answers, steering
from coordination.cards.forecast import Forecast
from coordination.db.locking import locked
from coordination.errors import Refused
from coordination.models import Job
from coordination.rules.effects import Effect, Extent
from coordination.rules.status import DROPPED
from coordination.rules.text import counted, listed
from dashboard.admin.base import Listing

SALT = "wavecard.admin.steer"


class Part(NamedTuple):
    """The selected rows of one job. The page sends them back, since its filter may match others by then."""

    job: int
    orders: list[tuple[int, int]]  # each order's id and its round
    shown: str = ""

    @property
    def extent(self) -> Extent | None:
        return Extent.parse(self.shown) if self.shown else None


class Subject(Protocol):
    noun: str

    def parts(self, selected: QuerySet[Any]) -> list[Part]: ...
    def effect(self, job: Job, part: Part, verb: str) -> Effect: ...
    def steer(self, job: Job, part: Part, verb: str, actor: str, note: str) -> Iterator[str]: ...


class Jobs:
    noun = "job"

    def parts(self, selected: QuerySet[Any]) -> list[Part]:
        return [Part(pk, []) for pk in selected.values_list("pk", flat=True)]

    def effect(self, job: Job, part: Part, verb: str) -> Effect:
        return steering.job_effect(job, verb)

    def steer(self, job: Job, part: Part, verb: str, actor: str, note: str) -> Iterator[str]:
        yield steering.steer_job(job, verb, actor, part.extent).report


class Orders:
    noun = "order"

    def parts(self, selected: QuerySet[Any]) -> list[Part]:
        by_job = defaultdict(list)
        for job, pk, number in selected.values_list("job", "pk", "round"):
            by_job[job].append((pk, number))
        return [Part(job, orders) for job, orders in by_job.items()]

    def effect(self, job: Job, part: Part, verb: str) -> Effect:
        orders = steering.load_orders(job, dict(part.orders))
        return Effect(f"In {job}:") + steering.orders_effect(Forecast(job), orders, verb)

    def steer(self, job: Job, part: Part, verb: str, actor: str, note: str) -> Iterator[str]:
        """Steers the selected orders, and yields the reports.

        Orders that have moved on since the page was shown are left alone, and named.
        """
        rounds, due, already, ended = dict(part.orders), [], [], []
        for order in steering.load_orders(job, rounds):
            if order.round > rounds[order.pk] if verb == "retry" else order.status in DROPPED:
                already.append(order.key)  # such as by the first of two clicks
            elif part.shown and steering.why_not(order, verb):
                ended.append(order.key)
            else:
                due.append(order)
        if due:
            decision = steering.steer_orders(job, due, verb, actor, note, part.extent)
            yield f"In {job}: {answers.report(decision)}"
        if already:
            yield f"In {job}, that was already done for {counted(len(already), 'order')}{listed(already)}."
        if ended:
            these = f"{counted(len(ended), 'order')}{listed(ended)}"
            yield f"In {job}, {these} had moved on, so nothing was done there."


def _action(subject: Subject, verb: str) -> Any:
    @admin.action(description=f"{verb.capitalize()} the selected {subject.noun}s", permissions=["steer"])
    def action(listing: Listing, request: HttpRequest, selected: QuerySet[Any]) -> HttpResponse | None:
        note, refusal, effects = request.POST.get("note", ""), "", []
        parts = _confirmed(request) if "selection" in request.POST else subject.parts(selected)
        jobs = Job.objects.in_bulk([part.job for part in parts])
        parts = [part for part in parts if part.job in jobs]
        try:
            if "confirmed" in request.POST:
                with locked(*jobs, durable=True):  # all or nothing, also across jobs
                    actor = request.user.get_username()
                    reports = [
                        text for p in parts for text in subject.steer(jobs[p.job], p, verb, actor, note)
                    ]
                for report in reports:
                    messages.success(request, report)
                return None
        except Refused as error:
            refusal = str(error)
        try:
            effects = [subject.effect(Job.objects.get(pk=part.job), part, verb) for part in parts]
            parts = [p._replace(shown=str(e.extent)) for p, e in zip(parts, effects, strict=True)]
        except Refused as error:
            refusal = f"Nothing was changed. {error}"
        count = sum(len(part.orders) or 1 for part in parts)
        context = listing.admin_site.each_context(request) | {
            "title": f"{verb.capitalize()} {counted(count, subject.noun)}?",
            "verb": verb,
            "effects": effects,
            "refusal": refusal,
            "takes_note": subject.noun == "order",
            "note": note,
            "selection": signing.Signer(salt=SALT).sign_object(parts, compress=True),
            "any_row": request.POST.get(ACTION_CHECKBOX_NAME),  # without one, Django calls no action
        }
        return render(request, "admin/steer.html", context, status=409 if refusal else 200)

    action.__name__ = verb
    return action


def _confirmed(request: HttpRequest) -> list[Part]:
    try:
        return [Part(*part) for part in signing.Signer(salt=SALT).unsign_object(request.POST["selection"])]
    except signing.BadSignature:
        raise BadRequest("This form is not one that the list made. Select the rows again.") from None


FOR_ORDERS = [_action(Orders(), verb) for verb in steering.ORDER_COMMANDS]
FOR_JOBS = [_action(Jobs(), verb) for verb in ("pause", "resume", "cancel")]
