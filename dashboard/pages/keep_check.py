"""Shows what keeping a check on a step would do, and keeps it. A kept one can be removed here."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from coordination.actions import keeping
from coordination.actions.submit import preview, submit
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Job
from coordination.plans.kept_checks import KeptCheck, read_check
from coordination.queries.kept_checks import kept_checks
from coordination.queries.versions import ChangedMeanwhile
from coordination.rules.effects import Extent, Grown
from dashboard.accounts.roles import demand, requires
from dashboard.pages import verdict_memory
from dashboard.pages.layout import Context
from dashboard.parameters import own_address
from workers.recheck import check_outputs

GROWN = "Nothing was changed, because the job has moved on, and this now does more than was shown."


@require_http_methods(["GET", "HEAD", "POST"])
@requires("reviewer")
def keep_check(request: HttpRequest, name: str, step: str) -> HttpResponse:
    job = get_object_or_404(Job, name=name)
    back = own_address(request.GET.get("next", ""), reverse("job", args=[job.name]))
    context: dict[str, object] = {"job": job, "step": step, "back": back}
    try:
        check = read_check(store.plan(job), step, request.GET.get("check", ""))
        demand(request, "operator" if check.is_command else "reviewer")
        if (press := request.POST.get("press")) in ("keep", "remove"):
            try:
                messages.success(request, _change(request, job, check, remove=press == "remove"))
                return redirect(back)
            except Grown:
                context["not_changed"] = GROWN
        kept = check in kept_checks(job)
        context |= {"check": check, "line": check.line(store.plan(job)), "kept": kept}
        # An address can come from anyone, so no command runs until the person has seen it and pressed.
        if request.method == "POST" or not (check.is_command or kept):
            context |= _preview(job, check, remove=kept)
    except Refused as error:
        context["refusal"] = str(error)
    return render(request, "pages/keep_check.html", context, status=422 if "refusal" in context else 200)


def _preview(job: Job, check: KeptCheck, *, remove: bool) -> Context:
    submission = (keeping.without_check if remove else keeping.with_check)(job, check, check_outputs)
    if not submission.changes(job):
        return {"in_plan": True}
    changes = preview(submission)
    verdict_memory.remember(submission)
    return {"changes": changes, "others": list(changes.consequences())}


def _change(request: HttpRequest, job: Job, check: KeptCheck, *, remove: bool) -> str:
    """Keeps or removes the check, and returns what was done. A second press does nothing."""
    submission = (keeping.without_check if remove else keeping.with_check)(job, check, check_outputs)
    if submission.kept == submission.kept_before:
        return "That was done already."
    verdict_memory.recall(submission)
    said = [f"{'Removed' if remove else 'Kept'} the check on {check.step}."]
    try:
        submit(
            submission,
            request.user.get_username(),
            agreed=True,
            shown=Extent.parse(request.POST.get("shown", "")),
            report=lambda done: said.extend([done.recheck.outcome, *done.recheck.others()]),
        )
    except ChangedMeanwhile:  # perhaps by this very press, sent twice
        return _change(request, job, check, remove=remove)
    return " ".join(filter(None, said))
