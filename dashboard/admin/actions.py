"""Steering from a list. Each action asks first: "select all" can spend a budget, or end a job."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from coordination.errors import Refused
from coordination.gate import change
from coordination.jobs import steering
from coordination.models import Job, Order
from coordination.rules.words import counted
from dashboard.admin.base import Listing

Act = Callable[[QuerySet[Any], str, str], None]  # the selection, the actor and their note


def _action(verb: str, noun: str, effect: str, act: Act) -> Any:
    @admin.action(description=f"{verb.capitalize()} the selected {noun}s", permissions=["steer"])
    def action(listing: Listing, request: HttpRequest, selected: QuerySet[Any]) -> HttpResponse | None:
        subject, note, refusal = counted(selected.count(), noun), request.POST.get("note", ""), ""
        if "confirmed" in request.POST:
            try:
                with change(durable=True):  # all or nothing, also across jobs
                    act(selected, request.user.get_username(), note)
            except Refused as error:
                refusal = f"Nothing was changed. {error}"
            else:
                messages.success(request, f"Done: {verb} {subject}.")
                return None
        context = listing.admin_site.each_context(request) | {
            "title": f"{verb.capitalize()} {subject}?",
            "verb": verb,
            "effect": effect,
            "refusal": refusal,
            "first": selected[:10],
            "takes_note": noun == "order",
            "note": note,
            "ids": request.POST.getlist(ACTION_CHECKBOX_NAME),
            "select_across": request.POST.get("select_across", "0"),
        }
        return render(request, "admin/steer.html", context, status=409 if refusal else 200)

    action.__name__ = verb
    return action


def _on_orders(verb: str, effect: str) -> Any:
    def act(selected: QuerySet[Any], actor: str, note: str) -> None:
        by_job = defaultdict(list)
        for order in Order.objects.filter(pk__in=selected.values("pk")).only("job", "key"):
            by_job[order.job_id].append(order)
        for job in Job.objects.filter(pk__in=by_job):
            steering.steer_orders(job, by_job[job.pk], verb, actor, note)

    return _action(verb, "order", effect, act)


def _on_jobs(steer: Callable[[Job, str], None], effect: str) -> Any:
    def act(selected: QuerySet[Any], actor: str, note: str) -> None:
        for job in selected:
            steer(job, actor)

    return _action(steer.__name__, "job", effect, act)


FOR_ORDERS = [
    _on_orders("retry", "Each gets a new round with fresh attempts, and your note in its brief."),
    _on_orders("skip", "Running attempts are stopped. What needs these orders is skipped too."),
    _on_orders("cancel", "Running attempts are stopped. What needs these orders is skipped."),
]
FOR_JOBS = [
    _on_jobs(steering.pause, "Running attempts finish, and no new ones start."),
    _on_jobs(steering.resume, "Ready orders start again."),
    _on_jobs(steering.cancel, "This is for good. What is done can still be exported."),
]
