"""Lets a person fix an order's output in the browser. The files go through the same checker as an agent's."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Self

from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from coordination.actions.by_hand import Opened, Overtaken, effect_of, ensure_open
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Order
from coordination.queries import drafts
from coordination.rules.cells import is_literal
from coordination.rules.files import Change
from coordination.rules.outcomes import Outcome
from coordination.rules.text import named_in
from dashboard.accounts.roles import requires
from dashboard.pages.editors import editors_for, handed_in
from dashboard.pages.forms import shown
from dashboard.pages.orders import find
from dashboard.pages.presenters.work import Work
from dashboard.pages.rendering import files
from workers.manual import corrections

EDITORS = 20
LINKED = 200
RERUN = "So it runs again, with your version as its draft."


@dataclass(frozen=True)
class Start:
    """What the form was opened on. It travels with the form, so a change made meanwhile is never lost."""

    bases: list[str]
    attempts: int
    output: str  # the draft
    clashing: list[str]  # its paths that no longer fit, which start from the job's own version
    paths: list[str]  # those with an editor

    @classmethod
    def of(cls, order: Order, wanted: str) -> Self:
        """Returns the start of a new form.

        Its editors open first the file that is `wanted`, then those to merge, then those that failed.
        """
        last = drafts.newest(order)
        clashing = [change.path for change in drafts.fit(order, last).clashing]
        start = cls(order.bases, order.started, last.output if last else "", clashing, [])
        paths = start.all_paths(order)
        first = {*named_in(last.reason if last else "", paths), *clashing}
        paths.sort(key=lambda path: (path != wanted, path not in first))
        return replace(start, paths=paths[:EDITORS])

    @property
    def changes(self) -> Sequence[Change]:
        return store.output(self.output).changes

    @property
    def draft(self) -> list[Change]:
        return [change for change in self.changes if change.path not in self.clashing]

    def all_paths(self, order: Order) -> list[str]:
        existing = order.cell.select(store.tree(order.job, self.bases))
        return list(dict.fromkeys([*(c.path for c in self.changes), *order.cell.literals, *existing]))


@require_http_methods(["GET", "HEAD", "POST"])
@requires("operator")
def fix(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    order, posted = find(name, pk), request.method == "POST"
    signer = signing.Signer(salt=f"wavecard.fix.{order.pk}")
    try:
        sent = signer.unsign_object(request.POST.get("opened", "")) if posted else None
        start = Start(**sent) if sent else Start.of(order, request.GET.get("file", ""))
    except (signing.BadSignature, TypeError):
        return HttpResponse("This form is not one that was opened for this order.", status=400)
    tree = store.tree(order.job, start.bases)
    editors, refusal, theirs = editors_for(start.paths, tree, start.draft), "", None
    try:
        if posted:
            opened = Opened(start.bases, start.attempts, shown(request, "fix"))
            typed = handed_in(request, editors, start.draft)
            attempt, effect = corrections.correct(order, typed, opened, request.user.get_username())
            if attempt.outcome == Outcome.CONFLICT:
                messages.error(request, attempt.reason)
            elif find(name, pk).round != attempt.round:
                messages.warning(
                    request, f"What {order} starts from was replaced while you were editing. {RERUN}"
                )
            else:
                messages.success(request, f"{effect.report} It passed the checks, and goes on the card.")
            return redirect("order", name, pk)
        ensure_open(order)
    except Overtaken as error:
        refusal = f"{error} That version is shown here. Merge it into yours, or hand in again to replace it."
        start, theirs = replace(start, attempts=error.other.number), Work(order, error.other)
    except Refused as error:
        refusal = str(error)

    unopened = [path for path in start.all_paths(order) if path not in start.paths]
    failing = named_in(refusal, unopened)[:EDITORS]
    order = find(name, pk)
    context = {
        "job": order.job,
        "order": order,
        "work": Work(order),
        "last": drafts.newest(order),
        "effect": effect_of(order),
        "outdated": [files.changed(c) for c in start.changes if c.path in start.clashing[:EDITORS]],
        "theirs": theirs,
        "editors": editors + editors_for(failing, tree, start.draft),
        "unopened": [path for path in unopened if path not in failing][:LINKED],
        "open_ended": not all(map(is_literal, order.writes)),
        "opened": signer.sign_object(asdict(replace(start, paths=start.paths + failing)), compress=True),
        "refusal": refusal,
        "added": {"path": request.POST.get("new-path", ""), "text": request.POST.get("new-text", "")},
    }
    return render(request, "pages/fix.html", context, status=409 if refusal else 200)
