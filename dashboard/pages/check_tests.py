"""Tests a step's checks for a card: the built-in ones when it opens, and the rest when a person asks."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from coordination.actions.check_tests import find_steps
from coordination.errors import Refused
from coordination.models import Item
from dashboard.accounts.roles import requires
from dashboard.pages.forms import shown
from dashboard.pages.presenters.card import current_item
from dashboard.pages.presenters.reading import address
from workers import check_tests


@require_safe
@never_cache
def part(request: HttpRequest, pk: int) -> HttpResponse:
    item = get_object_or_404(Item.objects.defer("orders"), pk=pk)
    check_tests.try_for(item)
    return render(request, "parts/check_test.html", {"item": item, "asked": True})


@require_POST
@requires("reviewer")
def try_the_rest(request: HttpRequest, pk: int) -> HttpResponse:
    item = get_object_or_404(Item.objects.select_related("wave__job"), pk=pk)
    try:
        (step,) = find_steps(item.job, request.POST.get("step", ""))
        result, _ = check_tests.try_the_rest(step, request.user.get_username(), shown(request, "test-checks"))
        messages.success(request, result.sentence())
    except Refused as error:
        messages.error(request, str(error))
    return redirect(address(current_item(item)))
