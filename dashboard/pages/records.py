from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST, require_safe

from coordination.actions.write_record import write_as_person
from coordination.errors import NotFound, Refused
from coordination.models import Job, RecordVersion
from coordination.team import records
from dashboard.accounts.roles import requires
from dashboard.pages.layout import Context, live
from dashboard.pages.presenters.history import lines
from dashboard.parameters import number


@require_safe
def record(request: HttpRequest, name: str, record: str) -> HttpResponse:
    return _show(request, get_object_or_404(Job, name=name), record)


@require_POST
@requires("operator")
def write(request: HttpRequest, name: str, record: str) -> HttpResponse:
    job, typed = get_object_or_404(Job, name=name), request.POST
    base, kind = number(typed.get("base")), typed.get("kind", records.Write.kind)
    refs = [ref] if (ref := typed.get("ref", "").strip()) else []
    try:
        write = records.Write(record, base, records.parse(typed.get("fields", "")), refs, kind)
        version = write_as_person(job, write, request.user.get_username()).version
    except Refused as error:
        job.refresh_from_db()
        return _show(request, job, record, refusal=str(error), typed=typed)
    messages.success(
        request, "That changed nothing." if version == base else f"Written as version {version}."
    )
    return redirect("record", name, record)


def _show(request: HttpRequest, job: Job, name: str, **refused: object) -> HttpResponse:
    def build() -> Context:
        try:
            current = records.latest(job, name)
        except NotFound as error:
            raise Http404 from error
        page = Paginator(records.history(job, name).reverse(), 25).get_page(request.GET.get("page"))
        shown = {
            "current": current,
            "page": page,
            "lines": lines(job, page),
            "kinds": RecordVersion.Kind.choices,
        }
        return {"job": job, **shown, **refused}

    url = reverse("record", args=[job.name, name], query=request.GET)
    return live(request, "pages/record.html", job.seq, build, url=url, status=409 if refused else 200)
