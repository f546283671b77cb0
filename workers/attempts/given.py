"""Tells an attempt about its order: the brief, the last draft, and the `WAVECARD_` variables."""

import json

from coordination.db import store
from coordination.models import Order
from coordination.rules.alternatives import plain_id
from coordination.rules.briefs import Brief
from workers.attempts import environment
from workers.workbench import disk
from workers.workdir import Slot


def write(slot: Slot, order: Order, brief: Brief) -> None:
    """Writes the brief, the order's variables and the last draft into the slot."""
    for change in store.output(brief.draft).changes:
        if file := change.file:
            with disk.folder_of(str(slot.scratch), f"draft/{change.path}") as (parent, name):
                disk.write(parent, name, slot.workdir.cache.read(file.digest), file)
    disk.overwrite(slot.given / "brief.md", brief.text.encode())
    disk.overwrite(slot.given / "vars.json", json.dumps(order.variables, ensure_ascii=False).encode())


def variables(slot: Slot, order: Order, brief: Brief, number: int) -> dict[str, str]:
    literals = order.cell.literals
    checked = order.subject if order.replay else None  # it stands in for that attempt's order
    return environment.for_variables(order.variables) | {
        "WAVECARD_ORDER": plain_id((checked.order if checked else order).key),
        "WAVECARD_ATTEMPT": str(number),
        "WAVECARD_BRIEF": str(slot.given / "brief.md"),
        "WAVECARD_REASON": brief.reason,
        "WAVECARD_OUTPUT": literals[0] if literals else "",
        "WAVECARD_VARS": str(slot.given / "vars.json"),
        "WAVECARD_SCRATCH": str(slot.scratch),
        "TMPDIR": str(slot.scratch),
        "GIT_CEILING_DIRECTORIES": str(slot.workdir.folder),  # the home may lie in the user's repository
    }
