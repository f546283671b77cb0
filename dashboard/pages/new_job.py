"""Lets a person paste, upload or edit a plan, see its errors or what it would do, and then start it."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_http_methods

from coordination.actions.submit import preview
from coordination.errors import BadInput, Refused
from coordination.models import Job
from coordination.plans.errors import PlanError
from coordination.queries import capacity
from coordination.queries.versions import last_change
from coordination.rules.effects import Extent, Grown
from coordination.rules.files import digest
from dashboard import uploads
from dashboard.accounts.roles import requires
from dashboard.pages import verdict_memory
from dashboard.pages.job_form import Entry
from dashboard.pages.layout import Context
from dashboard.pages.presenters.waves import waves
from dashboard.pages.rendering.diffs import diff
from dashboard.upload_folders import PLAN, Folder
from workers.price_range import price_range

AROUND = 2  # lines shown on each side of an error
GROWN = (
    "Nothing was changed, because the job has moved on, and this now does more than was shown. "
    "Pause the job to hold these figures still."
)


@require_http_methods(["GET", "HEAD", "POST"])
@requires("operator")
def new_job(request: HttpRequest) -> HttpResponse:
    return _form(request, Entry.parse(request.POST), None)


@require_http_methods(["GET", "HEAD", "POST"])
@requires("operator")
def change_job(request: HttpRequest, name: str) -> HttpResponse:
    job = get_object_or_404(Job, name=name)
    if job.cancelled or not Folder.of(job):
        return redirect("plan", name)
    entry = Entry.parse(request.POST)
    entry.name = name
    entry.aim_at(target := uploads.Target.named(name))
    entry.follow(target.job or job)
    return _form(request, entry, job)


def _form(request: HttpRequest, entry: Entry, job: Job | None) -> HttpResponse:
    context: dict[str, object] = {"entry": entry, "job": job}
    if request.method != "POST":
        return render(request, "pages/new_job.html", context)
    if started := _started_already(request):
        return redirect("job", started.name)
    try:
        upload = _prepare(request, entry)
        if request.POST.get("start") == entry.stamp:
            try:
                return _start(request, entry, upload)
            except Grown:
                context["not_started"] = GROWN
        elif "start" in request.POST:
            context["not_started"] = "Nothing was started, because this is not what was checked. Look again."
        context |= _preview(upload)
    except PlanError as error:
        context["problems"] = [
            (p, _excerpt(entry.plan, p.line if p.file == PLAN else None)) for p in error.problems
        ]
    except Refused as error:
        context["refusal"] = str(error)
    if entry.target and entry.overtaken:
        context["overtaken"] = last_change(entry.target.job)
    refused = "problems" in context or "refusal" in context
    return render(request, "pages/new_job.html", context, status=422 if refused else 200)


def _prepare(request: HttpRequest, entry: Entry) -> uploads.Upload:
    entry.take(request.FILES, request.POST.get("folder", ""))
    if not entry.plan.strip():
        raise BadInput("There is no plan. Paste one, choose its file, or put plan.yaml in the zip.")
    if entry.target is None:
        name = entry.name or uploads.read(entry.plan).name
        entry.aim_at(uploads.Target.named(name) if name else uploads.Target.unnamed())
    return uploads.prepare(entry.plan, entry.files, entry.target)


def _preview(upload: uploads.Upload) -> Context:
    changes = preview(upload)
    verdict_memory.remember(upload)
    usable = capacity.of_plan(upload.file.plan, changes.limits.slots, upload.job)
    context = {"submission": upload, "changes": changes, "capacity": usable, "waves": waves(upload)}
    context["price"] = str(price_range(upload, changes))
    if upload.job:
        before, after = uploads.plan_text(upload.job).strip(), upload.files[PLAN].decode().strip()
        context["plan_diff"] = diff(before, after) if before != after else ""
    return context


def _start(request: HttpRequest, entry: Entry, upload: uploads.Upload) -> HttpResponse:
    shown = Extent.parse(request.POST.get("shown", ""))
    verdict_memory.recall(upload)
    job, changes = uploads.start(upload, request.user.get_username(), agreed=True, shown=shown)
    request.session["started"] = [_press(request), job.pk]
    entry.discard()
    messages.success(request, f"Submitted. {changes}")
    return redirect("job", job.name)


def _started_already(request: HttpRequest) -> Job | None:
    """Returns the job that an earlier press of the same Start button started."""
    press, pk = request.session.get("started", ["", 0])
    return Job.objects.filter(pk=pk).first() if press == _press(request) and not request.FILES else None


def _press(request: HttpRequest) -> str:
    return digest(request.POST.urlencode().encode())


def _excerpt(plan: str, line: int | None) -> list[tuple[int, str]]:
    lines = list(enumerate(plan.split("\n"), 1))
    return lines[max(line - 1 - AROUND, 0) : line + AROUND] if line else []
