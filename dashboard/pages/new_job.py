"""Paste or upload a plan, see its errors or its waves, then start it."""

from dataclasses import dataclass, field
from itertools import groupby

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from coordination.errors import BadInput, Refused
from coordination.jobs.submission import Submission
from coordination.jobs.submit import NeedsConsent, submit
from coordination.models import Job
from coordination.plans.errors import BadLine, PlanError
from coordination.plans.formats.encodings import decode
from coordination.rules.files import canonical, digest
from coordination.rules.words import trimmed
from dashboard import uploads
from dashboard.accounts.roles import requires
from dashboard.pages import parcels

AROUND = 2  # lines shown on each side of an error


@dataclass
class Entry:
    """What the form holds."""

    plan: str = ""
    name: str = ""
    parcel: str = ""
    files: dict[str, bytes] = field(default_factory=dict)

    @property
    def stamp(self) -> str:
        """Start takes only what was previewed."""
        return digest(canonical([self.plan, self.name, self.parcel]))

    @property
    def paths(self) -> list[str]:
        return sorted(self.files)


@require_http_methods(["GET", "HEAD", "POST"])
@requires("operator")
def new_job(request: HttpRequest) -> HttpResponse:
    sent = request.POST
    entry = Entry(
        sent.get("plan", "").replace("\r\n", "\n"), sent.get("name", "").strip(), sent.get("parcel", "")
    )
    context: dict[str, object] = {"entry": entry}
    if request.method != "POST":
        return render(request, "pages/new_job.html", context)
    try:
        _take_files(request, entry)
        submission = uploads.stage(entry.plan, entry.files, entry.name or None)
        exists = Job.objects.filter(name=submission.name).exists()
        context |= {"submission": submission, "waves": _waves(submission), "exists": exists}
        if sent.get("start") == entry.stamp:
            job = submit(submission, request.user.get_username(), agreed=sent.get("agreed") == entry.stamp)
            if job.cancelled:
                raise Refused(f"{job} was cancelled. To start again, give it another name.")
            parcels.discard(entry.parcel)
            return redirect("job", job.name)
    except NeedsConsent as error:
        context["revision"] = str(error.revision)
    except PlanError as error:
        context["problems"] = [
            (p, _excerpt(entry.plan, p.line if p.file == uploads.PLAN else None)) for p in error.problems
        ]
    except Refused as error:
        context["refusal"] = str(error)
    refused = "problems" in context or "refusal" in context
    return render(request, "pages/new_job.html", context, status=422 if refused else 200)


def _take_files(request: HttpRequest, entry: Entry) -> None:
    """Newly chosen files replace the kept ones."""
    kept, entry.parcel = entry.parcel, ""
    if kept:
        entry.files, entry.parcel = parcels.fetch(kept), kept
    chosen = {upload.name or "": upload.read() for upload in request.FILES.getlist("files")}
    for upload in request.FILES.getlist("zip"):
        chosen |= parcels.unzip(upload)
    plan = b"".join(upload.read() for upload in request.FILES.getlist("plan-file")[:1])
    if chosen:
        found, entry.files = parcels.take_plan(chosen)
        plan, entry.parcel = plan or found, parcels.keep(entry.files)
        parcels.discard(kept)
    if plan:
        try:
            entry.plan = decode(plan, advice="Save the plan as UTF-8.")[0]
        except BadLine as error:
            raise BadInput(f"The plan cannot be read. {error}") from None
    if not entry.plan.strip():
        raise BadInput("There is no plan. Paste one, choose its file, or put plan.yaml in the zip.")


def _excerpt(plan: str, line: int | None) -> list[tuple[int, str]]:
    lines = list(enumerate(plan.split("\n"), 1))
    return lines[max(line - 1 - AROUND, 0) : line + AROUND] if line else []


@dataclass(frozen=True)
class StepPreview:
    name: str
    agent: str
    runs: str
    orders: int | None  # None: known only once an earlier step is approved
    briefs: list[tuple[str, str]]


def _waves(submission: Submission) -> list[tuple[int, list[StepPreview]]]:
    steps = sorted(submission.expansion.steps, key=lambda step: (step.wave, step.position))
    previews = {}
    for step in steps:
        drafts = [draft for draft in submission.expansion.orders if draft.step == step.id]
        agent = submission.file.plan.agents[step.spec.agent or ""]
        previews[step.id] = StepPreview(
            step.id,
            step.spec.agent or "",
            agent.command or agent.preset or agent.model or "",
            None if step.deferred else len(drafts),
            [(draft.id, trimmed(submission.brief(draft), 8000)) for draft in drafts[:3]],
        )
    return [(wave, [previews[s.id] for s in these]) for wave, these in groupby(steps, lambda step: step.wave)]
