"""Renders the ledger's README: how far the job is, and how to pick it up."""

import re
from collections import Counter
from collections.abc import Iterator
from urllib.parse import quote

from coordination.results.ledger.layout import order_folder
from coordination.results.ledger.records import Ledger
from coordination.rules.status import UNFINISHED, Status
from coordination.rules.text import counted, dollars

LISTED = 50

GUIDE = """\
## Picking up

| Path | Holds |
|---|---|
| `plan.json`, `source/files/` | The plan, and the files that the job started from. |
| `orders/*/order.json` | An order: its task, what it may write, its checks and its status. |
| `orders/*/attempt-*/` | An attempt: `brief.md`, `log.txt`, `checks.json`, and its output in `files/`. |
| `batches.jsonl`, `samples.jsonl` | What was put up for approval, and what was read. |
| `items.jsonl`, `decisions.jsonl` | What was asked, and who answered what. |
| `notes.jsonl` | The agents' messages, notes and skills. |
| `events.jsonl` | The history. Each line's hash covers the line before. |

To do an order yourself, run `wavecard take JOB ORDER DIR` and then `wavecard hand-in DIR`.
`wavecard verify` on this folder checks it, with no database. Any edit here fails that check."""


def render(ledger: Ledger) -> bytes:
    return ("\n\n".join(_sections(ledger)) + "\n").encode(errors="backslashreplace")


def _sections(ledger: Ledger) -> Iterator[str]:
    job = ledger.job
    steps = [step for step in job.steps if step.current and step.kind in ("plan", "repair")]
    names = {step.name for step in steps}
    orders = sorted(
        (o for o in ledger.orders if o.step in names and not o.superseded), key=lambda o: o.position
    )
    state = " It was cancelled." if job.cancelled else " It is paused." if job.paused else ""
    unpriced = sum((a.cost is None or a.cost_partial) and a.outcome != "running" for a in ledger.attempts)
    unknown = f", and {counted(unpriced, 'attempt')} of unknown cost" if unpriced else ""
    yield f"# {_text(job.name)}"
    yield (
        f"{counted(len(orders), 'order')}, {sum(order.approved for order in orders):,} approved. "
        f"Spent: {dollars(job.spent)}{unknown}.{state}"
    )
    yield f"As of event {job.seq}, whose hash is `{job.head}`."

    rows = ["| Wave | Step | Orders |", "|---|---|---|"]
    for step in sorted(steps, key=lambda step: step.wave):
        counts = Counter(order.status for order in orders if order.step == step.name)
        tally = ", ".join(f"{count:,} {status}" for status, count in sorted(counts.items()))
        rows.append(f"| {step.wave} | {_text(step.name)} | {tally or 'none'} |")
    yield "\n".join(rows)

    if items := [item for item in ledger.items if item.state in ("open", "later")]:
        yield "## Waiting for a person"
        yield "\n".join(f"- Item {item.id}: {_text(item.title)} Yes: {_text(item.advice)}" for item in items)
    if left := sorted((o for o in orders if o.status in UNFINISHED), key=lambda o: o.status != Status.STUCK):
        yield "## Not finished"
        lines = [f"- [{_text(o.id)}]({quote(order_folder(o))}/): {o.status}" for o in left[:LISTED]]
        yield "\n".join(lines + [f"- and {len(left) - LISTED:,} more"] * (len(left) > LISTED))
    yield GUIDE


def _text(untrusted: str) -> str:
    """Escapes a text for one line of Markdown."""
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(untrusted.split()))
