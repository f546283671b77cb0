"""Submits a plan: a file on this machine where it lies, and anything else as an upload."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from wavecard._api import Api
from wavecard._errors import refusal
from wavecard._local import Local
from wavecard._progress import tell

Plan = str | os.PathLike[str] | Mapping[str, Any]
Rows = Iterable[Mapping[str, Any]]


def submit(plan: Plan, rows: Rows | None, options: Mapping[str, Any], remote: Api | None) -> str:
    """Submits the plan, and returns its job's name. `options` are the API's name, yes and keep."""
    request = {"plan": plan, "rows": None if rows is None else [dict(_row(row)) for row in rows], **options}
    in_place = not (remote or isinstance(plan, Mapping)) and rows is None
    local = Local.get()
    local.renew_workers()
    output, remarks = local.command(
        "_internal", "submit" if in_place else "pack", stdin=json.dumps(request, default=_plain)
    )
    tell(remarks)
    reply = json.loads(output)
    if not in_place:
        reply = (remote or local.api()).call("jobs", {**options, **reply})
        tell("\n".join(f"Warning: {warning}" for warning in reply["warnings"]))
        if (changes := reply.get("changes")) and (changes["redone"] or changes["new"]):
            tell(changes["text"])
    elif "detail" in reply:
        raise refusal(reply)
    return str(reply["job"])


def _row(row: object) -> Mapping[str, Any]:
    if not isinstance(row, Mapping):
        raise TypeError('rows is a list of dicts. For a DataFrame, give its to_dict("records").')
    return row


def _plain(value: Any) -> object:
    """Returns a value that JSON lacks as one that it has."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, date | time | timedelta | Decimal | UUID | os.PathLike):
        return str(value) if value == value else None  # pandas has a date that is missing
    if hasattr(value, "tolist") and getattr(getattr(value, "dtype", None), "kind", "") not in ("M", "m"):
        return value.tolist()  # numpy's numbers and arrays; its times would become counts of nanoseconds
    raise TypeError(
        f"A plan and its rows cannot hold a {type(value).__name__}, such as {value!r:.60}. "
        "Make it a text, a number, a list or a dict."
    )
