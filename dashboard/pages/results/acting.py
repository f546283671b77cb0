"""Acts on a set of outputs: redoes them with a note or another agent, or marks their flags as fine.

To offer that on a page, include `results/act.html` with a `Chosen` and the address to go `back` to. The form
names its outputs, so it acts on those that the page showed, whatever has come to match since.
"""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from coordination.actions import answers, flags
from coordination.errors import BadInput, Refused
from coordination.models import Job
from dashboard.accounts.roles import demand, requires
from dashboard.pages.forms import shown
from dashboard.pages.presenters.chosen import Chosen, ids_in
from dashboard.parameters import number, own_address


@require_http_methods(["GET", "POST"])
@requires("reviewer")
def act(request: HttpRequest, name: str) -> HttpResponse:
    """Carries out an action whose effect the form showed. Otherwise it shows that effect, and asks."""
    job = get_object_or_404(Job, name=name)
    back = own_address(request.POST.get("back", ""), reverse("job", args=[job.name]))
    if request.method == "GET":  # the question leaves the browser at this address
        return redirect(back)
    action, actor, refusal = request.POST.get("action", ""), request.user.get_username(), ""
    chosen = Chosen(job, [], request.POST.get("note", ""), request.POST.get("agent", ""))
    try:
        if action not in ("fine", "redo"):
            raise BadInput("The action is fine or redo.")
        chosen.attempt_ids = _sent(request)
        if action == "redo":
            demand(request, chosen.redo_role)
        if extent := shown(request, chosen.redo_name if action == "redo" else action):
            if action == "fine":
                decision = flags.mark_fine(job, chosen.attempt_ids, actor, extent)
            else:
                decision = flags.redo(job, chosen.attempt_ids, actor, chosen.note, extent, agent=chosen.agent)
            messages.success(request, answers.report(decision))
            return redirect(back)
    except Refused as error:
        refusal = str(error)
    current = chosen.still_current()
    context = {"job": job, "chosen": current, "only": action, "back": back, "refusal": refusal}
    context["gone"] = len(chosen.attempt_ids) - len(current.attempt_ids)
    return render(request, "results/confirm.html", context, status=409 if refusal else 200)


def _sent(request: HttpRequest) -> set[int]:
    """Returns the ticked outputs or, if none is ticked, all that the form names."""
    if ticked := request.POST.getlist("ticked"):
        return set(map(number, ticked))
    return ids_in(request.POST.get("outputs", ""))
