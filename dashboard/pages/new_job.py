"""Lets a person describe a job, see its errors or what it would do, and then start it.

The plan comes from the form in `builder/`, or from an editor. From there on, the two are the same.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from coordination.actions.submit import preview
from coordination.errors import BadInput, Refused
from coordination.models import Job
from coordination.plans.errors import PlanError
from coordination.queries import capacity
from coordination.queries.kept_checks import kept_checks, written_plan
from coordination.queries.versions import last_change
from coordination.rules.effects import Extent, Grown
from coordination.rules.files import canonical, digest
from coordination.rules.text import some
from dashboard import uploads
from dashboard.accounts.roles import requires
from dashboard.pages import verdict_memory
from dashboard.pages.builder import inputs
from dashboard.pages.builder.filling import fields_of, first_fields
from dashboard.pages.builder.forms import JobForm
from dashboard.pages.job_form import Entry
from dashboard.pages.layout import Context
from dashboard.pages.pending_uploads import Draft
from dashboard.pages.presenters.waves import waves
from dashboard.pages.rendering.diffs import diff
from dashboard.upload_folders import PLAN, Folder
from workers.price_range import price_range

AROUND = 2  # lines shown on each side of an error
OF_THE_TAB = ("csrfmiddlewaretoken", "opened", "shown")  # fields that differ between two tabs of one form
NOT_CHECKED = "Nothing was started, because this is not what was checked. Look again."
GROWN = (
    "Nothing was changed, because the job has moved on, and this now does more than was shown. "
    "Pause the job to hold these figures still."
)


@require_http_methods(["GET", "HEAD", "POST"])
@requires("operator")
@never_cache
def new_job(request: HttpRequest) -> HttpResponse:
    return _page(request, None)


@require_http_methods(["GET", "HEAD", "POST"])
@requires("operator")
@never_cache
def change_job(request: HttpRequest, name: str) -> HttpResponse:
    job = get_object_or_404(Job, name=name)
    if job.cancelled or not Folder.of(job):
        return redirect("plan", name)
    return _page(request, job)


def _page(request: HttpRequest, job: Job | None) -> HttpResponse:
    if started := _started_already(request):
        return redirect("job", started.name)
    posted = request.method == "POST"
    draft = Draft.of(request, (request.POST if posted else request.GET).get("draft", ""))
    fields = request.POST.copy() if posted else draft.read() or _first_fields(request, job)
    entry, in_form = Entry.parse(fields), "task" in fields
    if job:
        entry.name = job.name
        entry.aim_at(target := uploads.Target.named(job.name))
        entry.follow(target.job or job)
    context: dict[str, object] = {"entry": entry, "job": job, "draft": draft, "left": fields.get("left")}
    with _showing_refusals(context, entry):
        entry.fetch_pending()
    with _showing_refusals(context, entry):
        if in_form:
            context["skipped"] = inputs.take(entry, request.FILES.getlist("files"), fields)
        else:
            entry.take(request.FILES, fields.get("folder", ""))
    if in_form:
        context["form"] = form = JobForm(fields, entry.files, job)
        entry.plan = form.recipe().text() if form.is_valid() else ""
    entry.store_in(fields)
    if posted:
        draft.write(fields)
    if in_form and entry.plan and "edit" in request.POST:
        return _to_editor(request, entry, draft)

    # The editor checks only when asked, since a changed plan may run commands on the job's outputs.
    if "refusal" not in context and (entry.plan if in_form else posted):
        with _showing_refusals(context, entry):
            upload = _prepare(entry, in_form)
            if request.POST.get("start") == entry.stamp:
                try:
                    return _start(request, entry, upload, draft)
                except Grown:
                    context["not_started"] = GROWN
            elif "start" in request.POST:
                context["not_started"] = NOT_CHECKED
            context |= _preview(upload)
    if entry.target and entry.overtaken:
        context["overtaken"] = last_change(entry.target.job)
    refused = posted and "HX-Request" not in request.headers and context.keys() & {"problems", "refusal"}
    template = "builder/page.html" if in_form else "pages/new_job.html"
    return render(request, template, context, status=422 if refused else 200)


def _first_fields(request: HttpRequest, job: Job | None) -> QueryDict:
    """Returns the form's fields, filled in from a job if there is one. With none, the editor opens."""
    if "plan" in request.GET:
        return QueryDict(mutable=True)
    model = job or (get_object_or_404(Job, name=request.GET["like"]) if "like" in request.GET else None)
    if model is None:
        return first_fields()
    if not job and (kept := kept_checks(model)):
        messages.warning(request, f"The new job will lack the checks kept on {model}: {some(kept)}.")
    return fields_of(written_plan(model), same_files=job is not None) or QueryDict(mutable=True)


def _to_editor(request: HttpRequest, entry: Entry, left: Draft) -> HttpResponse:
    """Opens the form's plan in the editor, in a draft of its own so that the form stays as it was."""
    fields, draft = QueryDict(mutable=True), Draft.of(request)
    entry.store_in(fields)
    fields["name"], fields["left"] = "", left.token  # the plan has the name
    draft.write(fields)
    return redirect(f"{request.path}?draft={draft.token}")


@contextmanager
def _showing_refusals(context: dict[str, object], entry: Entry) -> Iterator[None]:
    try:
        yield
    except PlanError as error:
        context["problems"] = [
            (p, _excerpt(entry.plan, p.line if p.file == PLAN else None)) for p in error.problems
        ]
    except Refused as error:
        context["refusal"] = str(error)


def _prepare(entry: Entry, in_form: bool) -> uploads.Upload:
    if not entry.plan.strip():
        raise BadInput("There is no plan. Paste one, choose its file, or put plan.yaml in the zip.")
    if entry.target is None:
        name = uploads.read(entry.plan).name if in_form else entry.name or uploads.read(entry.plan).name
        entry.aim_at(uploads.Target.named(name) if name else uploads.Target.unnamed())
    return uploads.prepare(entry.plan, entry.files, entry.target)


def _preview(upload: uploads.Upload) -> Context:
    changes = preview(upload)
    verdict_memory.remember(upload)
    usable = capacity.of_plan(upload.file.plan, changes.limits.slots, upload.job)
    context = {"submission": upload, "changes": changes, "capacity": usable, "waves": waves(upload)}
    context["price"] = price = price_range(upload, changes)
    context["limits"] = list(changes.limits.told(price.low))
    if upload.job:
        before, after = uploads.plan_text(upload.job).strip(), upload.files[PLAN].decode().strip()
        context["plan_diff"] = diff(before, after) if before != after else ""
    return context


def _start(request: HttpRequest, entry: Entry, upload: uploads.Upload, draft: Draft) -> HttpResponse:
    shown = Extent.parse(request.POST.get("shown", ""))
    verdict_memory.recall(upload)
    job, changes = uploads.start(upload, request.user.get_username(), agreed=True, shown=shown)
    request.session["started"] = [_press(request), job.pk]
    entry.discard()
    draft.discard()
    messages.success(request, f"Submitted. {changes}")
    return redirect("job", job.name)


def _started_already(request: HttpRequest) -> Job | None:
    """Returns the job that an earlier press of the same Start button started."""
    press, pk = request.session.get("started", ["", 0])
    return Job.objects.filter(pk=pk).first() if press == _press(request) and not request.FILES else None


def _press(request: HttpRequest) -> str:
    """Returns a digest of what was sent, which is the same from a second tab of that form."""
    sent = {name: values for name, values in request.POST.lists() if name not in OF_THE_TAB}
    return digest(canonical(sent))


def _excerpt(plan: str, line: int | None) -> list[tuple[int, str]]:
    lines = list(enumerate(plan.split("\n"), 1))
    return lines[max(line - 1 - AROUND, 0) : line + AROUND] if line else []
