"""Shows a job's plan, and the way to change it."""

import json

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_safe

from coordination.db import store
from coordination.models import Job, User
from coordination.plans.writing import as_yaml
from coordination.queries.kept_checks import kept_checks, written_plan
from coordination.queries.versions import last_change
from dashboard import uploads

LISTED = 2000  # files


@require_safe
def plan(request: HttpRequest, name: str) -> HttpResponse:
    job = get_object_or_404(Job, name=name)
    operator = isinstance(request.user, User) and request.user.may("operator")
    paths = sorted(store.source(job).tree)
    context = {
        "job": job,
        "text": uploads.plan_text(job) if operator else as_yaml(written_plan(job), private=False),
        "kept": [(check, json.dumps(check.check)) for check in kept_checks(job)],
        "change": last_change(job),
        "paths": paths[:LISTED],
        "unlisted": max(len(paths) - LISTED, 0),
    }
    return render(request, "pages/plan.html", context)
