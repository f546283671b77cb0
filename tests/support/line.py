"""Plays the worker's part through the real claim and hand-in, with no processes."""

from coordination.actions import answers, claims
from coordination.actions.hand_in import Checked, Work, hand_in
from coordination.actions.submit import submit
from coordination.db import store
from coordination.models import Check, Job
from coordination.results import reports
from coordination.rules.files import Change, Output, digest, digest_at
from coordination.rules.outcomes import Ending, Outcome, Usage, Verdict
from tests.support.plans import write_plan
from workers.validate_plan import prepare


class Line:
    def __init__(self, folder):
        self.folder = folder
        self.claimant = claims.Claimant("worker", lease=600)

    def submit(self, steps, files=None, agreed=False, keep=(), **keys):
        path = write_plan(self.folder, steps, files, **keys)
        self.name = submit(prepare(path), "owner", agreed=agreed, keep=keep).name
        return self.job

    @property
    def job(self):
        return Job.objects.get(name=self.name)

    def order(self, key):
        return self.job.orders.get(key=key, superseded=False)

    def claim(self):
        return next(iter(claims.claim(self.claimant)), None)

    def work_of(self, claim, files=None, fails="", cost=0, tree=None):
        """`files` maps paths to text, bytes or None. By default, the order's id is appended to each."""
        attempt, order = claim.attempt, claim.attempt.order
        tree = store.tree(order.job, attempt.bases) if tree is None else tree
        if files is None and not order.allow_unchanged:
            before = {path: store.read(tree[path].digest) for path in order.cell.literals if path in tree}
            files = {path: before.get(path, b"") + f"{order.key}\n".encode() for path in order.cell.literals}
        files = {
            path: data.encode() if isinstance(data, str) else data for path, data in (files or {}).items()
        }
        changes = [
            Change(path, digest_at(tree, path), None if data is None else digest(data))
            for path, data in files.items()
        ]
        output = Output(tuple(changes), tuple(attempt.bases))
        verdict = Verdict(not fails, fails and f"{fails} in {order.key}", fails)
        kinds = [Check.Kind.SELF] if fails else list(Check.Kind)
        return Work(
            Ending(Outcome.FAILED if fails else Outcome.DONE, verdict.reason, verdict.cause),
            output,
            [
                Checked(kind, order.digest, digest(output.encode()), verdict, order.parts.get("checks"))
                for kind in kinds
            ],
            log=f"Worked on {order.key}.\n",
            usage=Usage(cost),
            read={digest(data): data for data in files.values() if data is not None}.__getitem__,
        )

    def finish(self, claim, files=None, fails="", cost=0):
        """With `fails`, the self-check fails for that cause."""
        return hand_in(claim.attempt.pk, self.work_of(claim, files, fails, cost))

    def end(self, claim, outcome, reason="", retry_after=None):
        return hand_in(claim.attempt.pk, Work(Ending(outcome, reason, reason, retry_after), usage=Usage(0)))

    def run(self, failing=(), cost=0, files=None):
        """Until nothing is left. `failing` holds ids, or maps them to causes; `files` takes an order."""
        ran = []
        while claim := self.claim():
            order = claim.attempt.order
            cause = (
                failing.get(order.key, "")
                if isinstance(failing, dict)
                else "Too short" * (order.key in failing)
            )
            self.finish(claim, files and files(order), cause, cost)
            ran.append(order.key)
        return ran

    def statuses(self):
        return {order["id"]: order["status"] for order in reports.status(self.job)["orders"]}

    def approved(self):
        return [order["id"] for order in reports.status(self.job)["orders"] if order["approved"]]

    def state(self):
        return reports.state(self.job)

    def items(self, kind=None):
        return [item for item in self.job.items.pending() if kind in (None, item.kind)]

    def item(self, kind=None):
        (item,) = self.items(kind)
        return item

    def answer(self, kind, choice="yes", note="", orders=()):
        return answers.answer(self.item(kind).pk, choice, "owner", note, orders)
