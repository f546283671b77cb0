"""The calls that open an order's files to fix them by hand, and hand them in."""

from dataclasses import asdict

from django.core import signing
from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from coordination.actions.by_hand import Opened, effect_of, ensure_open
from coordination.actions.steering import find_job, find_order
from coordination.db import store
from coordination.errors import BadInput
from coordination.models import Order
from coordination.results.reports import Report
from coordination.rules.effects import Extent
from coordination.rules.files import changed, digest_at
from dashboard.api import shapes
from dashboard.api.auth import Token
from dashboard.api.files import File, address
from dashboard.pages.fixing import Start
from workers.manual import corrections

router = Router(tags=["By hand"], auth=Token("operator"))


class Draft(shapes.Reply):
    opened: str = Field(description="Send it with the fix, which then replaces nothing newer.")
    effect: shapes.Effect
    files: list[File] = Field(description="Those in its cell, with its last draft on top.")
    outdated: list[str] = Field(description="The draft's paths that changed under it, and so are left out.")


class Fix(shapes.Contents):
    order: str
    opened: str
    delete: list[str] = []


class Fixed(shapes.Reply):
    outcome: str = Field(description="done, or conflict if the files changed under it.")
    reason: str
    status: str = Field(description="The order's. It runs again if what it starts from was replaced.")
    approved: bool
    effect: shapes.Effect


@router.get("/jobs/{name}/fix", response=Draft)
def open_order(request: HttpRequest, name: str, order: str) -> Report:
    """For operators."""
    ensure_open(found := find_order(find_job(name), order))
    start, effect = Start.of(found, ""), effect_of(found)
    tree = changed(store.tree(found.job, start.bases), start.draft)
    return {
        "opened": _signer(found).sign_object([asdict(start), str(effect.extent)], compress=True),
        "effect": {"text": effect.text},
        "files": [{"path": p, "url": address(digest_at(tree, p), p)} for p in start.all_paths(found)],
        "outdated": start.clashing,
    }


@router.post("/jobs/{name}/fix", response=Fixed)
def fix_order(request: HttpRequest, name: str, fix: Fix) -> Report:
    """For operators. The files are laid over the draft. Work that fails the checks gets 409."""
    order = find_order(find_job(name), fix.order)
    try:
        fields, shown = _signer(order).unsign_object(fix.opened)
    except signing.BadSignature:
        raise BadInput(f"opened is not what GET gave for {order.key}.") from None
    start, sent = Start(**fields), fix.contents()
    if both := sent.keys() & fix.delete:
        raise BadInput(f"{min(both)!r} is both sent and deleted.")
    draft = {change.path: store.read(change.after) if change.after else None for change in start.draft}
    attempt, effect = corrections.correct(
        order,
        {**draft, **sent, **dict.fromkeys(fix.delete)},
        Opened(start.bases, start.attempts, Extent.parse(shown)),
        request.user.get_username(),
        draft=start.draft,
    )
    order.refresh_from_db()
    ending = {"outcome": attempt.outcome, "reason": attempt.reason}
    return ending | {"status": order.status, "approved": order.approved, "effect": {"text": effect.report}}


def _signer(order: Order) -> signing.Signer:
    return signing.Signer(salt=f"wavecard.api.fix.{order.pk}")
