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
from dashboard.pages.editors import Editor, editors_for, handed_in
from dashboard.pages.forms import shown
from dashboard.pages.orders import find
from dashboard.pages.presenters.work import Work
from dashboard.pages.rendering import files
from workers.manual import corrections

EDITORS = 20
LINKED = 200
MERGED = (
    "The form now holds that version, with your edited files on top. "
    "Where you both changed a file, merge in the changes that are shown beside it."
)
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
    editors, refusal = editors_for(start.paths, tree, start.draft), ""
    theirs: list[files.Shown] = []
    try:
        if posted:
            opened = Opened(start.bases, start.attempts, shown(request, "fix"))
            typed = handed_in(request, editors, start.draft)
            author = request.user.get_username()
            attempt, effect = corrections.correct(order, typed, opened, author, draft=start.draft)
            if attempt.outcome == Outcome.CONFLICT:
                messages.error(request, attempt.reason)
            elif find(name, pk).round != attempt.round:
                messages.warning(
                    request, f"What {order} starts from was replaced while you were editing. {RERUN}"
                )
            else:
                onward = "is approved" if find(name, pk).approved else "goes on the card"
                checked = "passed the checks" if order.checks else "has no checks"
                messages.success(request, f"{effect.report} It {checked}, and {onward}.")
            return redirect("order", name, pk)
        ensure_open(order)
    except Overtaken as error:
        refusal = f"{error} {MERGED}"
        start, editors, theirs = _move_edits(find(name, pk), editors)
        tree = store.tree(order.job, start.bases)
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


def _move_edits(order: Order, old: Sequence[Editor]) -> tuple[Start, list[Editor], list[files.Shown]]:
    """Opens the order's newest version, with the person's edits. Also returns what those would replace."""
    edited = {editor.path: editor for editor in old if editor.touched}
    start = Start.of(order, "")
    start = replace(start, paths=list(dict.fromkeys([*edited, *start.paths])))
    editors, theirs = editors_for(start.paths, store.tree(order.job, start.bases), start.draft), []
    for editor in editors:
        if mine := edited.get(editor.path):
            editor.text, editor.delete, editor.to_utf8 = mine.text, mine.delete, mine.to_utf8
            if mine.digest != editor.digest:
                theirs.append(files.changed(Change(editor.path, mine.digest, editor.digest)))
    return start, editors, theirs
