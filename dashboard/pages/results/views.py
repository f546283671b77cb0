"""Shows a step's results."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_safe

from coordination.models import Step


@require_safe
def results(request: HttpRequest, name: str, step: str) -> HttpResponse:
    found = get_object_or_404(Step, job__name=name, name=step)
    return redirect(reverse("job", args=[name], query={"q": found.name}))
