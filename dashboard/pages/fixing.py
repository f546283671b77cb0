"""Fixing an order's output in the browser. The files go through the same checker as an agent's."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from coordination import store
from coordination.errors import Refused
from coordination.line.by_hand import ensure_open
from coordination.models import Order
from coordination.rules.cells import is_literal, show
from coordination.rules.endings import Outcome
from coordination.rules.files import digest_at
from coordination.rules.limits import KB
from dashboard.accounts.roles import requires
from dashboard.pages.orders import find
from dashboard.pages.presenters.work import Work, clashes
from workers import by_hand

EDITORS = 20
EDITABLE = 512 * KB


@dataclass
class Editor:
    path: str
    digest: str | None  # None: there is no such file yet
    original: str | None  # None: binary or large, so it can only be replaced
    text: str
    delete: bool = False

    @property
    def rows(self) -> int:
        return min(max(self.text.count("\n") + 3, 10), 30)

    @property
    def edited(self) -> bytes | None:
        """A browser sends CRLF whatever the file had. An untouched file stays as it is, byte for byte."""
        if self.original is None or _plain(self.text) == _plain(self.original):
            return None
        return _plain(self.text).replace("\n", "\r\n" if "\r\n" in self.original else "\n").encode()


@require_http_methods(["GET", "HEAD", "POST"])
@requires("operator")
def fix(request: HttpRequest, name: str, pk: int) -> HttpResponse:
    order = find(name, pk)
    last = order.attempts.exclude(output="").order_by("number").last()
    # What the form was opened on travels with it, so that a change made meanwhile is a conflict, not a loss.
    signer = signing.Signer(salt=f"wavecard.fix.{order.pk}")
    try:
        bases, draft = signer.unsign_object(request.POST.get("opened", ""))
    except signing.BadSignature:
        if request.method == "POST":
            return HttpResponse("This form is not one that was opened for this order.", status=400)
        bases, draft = order.bases, last.output if last else ""
    editors, refusal = _editors(order, bases, draft), ""
    try:
        if request.method == "POST":
            files = _handed_in(request, editors, draft)
            attempt = by_hand.correct(order, files, bases, request.user.get_username())
            if attempt.outcome == Outcome.CONFLICT:
                messages.error(request, attempt.reason)
            else:
                messages.success(request, "It passed both checks, and goes on the card like any output.")
            return redirect("order", name, pk)
        ensure_open(order)
    except Refused as error:
        refusal = str(error)
    context = {
        "job": order.job,
        "order": order,
        "work": Work(order),
        "last": last,
        "clashes": clashes(order, last) if last and last.outcome == Outcome.CONFLICT else [],
        "editors": editors,
        "open_ended": not all(map(is_literal, order.writes)),
        "opened": signer.sign_object([bases, draft]),
        "refusal": refusal,
        "added": {"path": request.POST.get("new-path", ""), "text": request.POST.get("new-text", "")},
    }
    return render(request, "pages/fix.html", context, status=409 if refusal else 200)


def _editors(order: Order, bases: Sequence[str], draft: str) -> list[Editor]:
    tree = store.tree(order.job, bases)
    drafted = {change.path: change.after for change in store.output(draft).changes}
    named = [show(pattern) for pattern in order.writes if is_literal(pattern)]
    editors = []
    for path in list(dict.fromkeys([*drafted, *named, *order.cell.select(tree)]))[:EDITORS]:
        digest = drafted.get(path) or digest_at(tree, path)
        text = _text(digest) if digest else ""
        editors.append(Editor(path, digest, text, text or "", delete=path in drafted and not drafted[path]))
    return editors


def _text(digest: str) -> str | None:
    data = store.head(digest, EDITABLE + 1)
    try:
        return None if len(data) > EDITABLE or b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _handed_in(request: HttpRequest, editors: Sequence[Editor], draft: str) -> dict[str, bytes | None]:
    """The whole draft, with the edits on top. The editors keep what was typed, in case it is refused."""
    changes = store.output(draft).changes
    files = {change.path: store.read(change.after) if change.after else None for change in changes}
    for number, editor in enumerate(editors):
        editor.text = request.POST.get(f"text-{number}", editor.text)
        editor.delete = f"delete-{number}" in request.POST
        if editor.delete:
            files[editor.path] = None
        elif uploads := request.FILES.getlist(f"file-{number}"):
            files[editor.path] = uploads[0].read()
        elif (edited := editor.edited) is not None:
            files[editor.path] = edited
        elif editor.digest:
            files[editor.path] = store.read(editor.digest)
    if path := request.POST.get("new-path", "").strip():
        files[path] = _plain(request.POST.get("new-text", "")).encode()
    return files
