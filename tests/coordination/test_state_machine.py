"""Random sequences of everything that can happen to a job, against what must always hold."""

import os
import tempfile
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import pytest
from django.db import connection, transaction
from django.utils import timezone
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from coordination.actions import answers, claims, leases, steering
from coordination.actions.by_hand import effect_of
from coordination.actions.hand_in import hand_in_all
from coordination.actions.judging import defect_effect, judge
from coordination.advance import advance
from coordination.cards.forecast import Forecast
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Agent, Attempt, Order, Sample
from coordination.orders import statuses
from coordination.results.outputs import finished_orders
from coordination.results.verify import verify_job
from coordination.rules.effects import Effect
from coordination.rules.outcomes import Outcome
from coordination.rules.status import DROPPED, PASSED_OVER, WITH_RESULT
from tests.coordination.orders.test_overlaps import hand_in
from tests.coordination.review.test_samples import AGENTS, judging
from tests.support.line import Line
from tests.support.plans import step

OTHER = {"other": {"command": "true; true"}}
COMPARE = {"agent": {"agent": "other"}, "task": {"task": "Another wording."}}
picks = st.integers(0, 11)
rarely = st.sampled_from([False, False, False, True])


@st.composite
def plans(draw):
    steps = []
    for name in "abcd"[: draw(st.integers(2, 4))]:
        keys = {"agent": "script", "needs": []}
        for earlier in steps:
            keys["needs"] += draw(st.sampled_from([[], [earlier["id"]], [earlier["id"] + "/{{ n }}"]]))
        extras = [{}, {}, {}, {"pilot": 1}, {"confirm": True}, {"review": {"agent": "critic"}}]
        extras += [{"agent": ["script", "other"], "attempts": 2}, {"pilot": 1, "compare": COMPARE}]
        cells = [{}, {}, {"writes": ["shared.txt"]}, {"writes": ["shared/{{ n }}.txt"]}]
        steps.append(step(name, 2, **keys | draw(st.sampled_from(extras)), **draw(st.sampled_from(cells))))
    keys = {"agents": AGENTS | OTHER, "slots": draw(st.integers(1, 3)), "attempts": draw(st.integers(1, 2))}
    for extra in (
        {"approve": "auto"},
        {"budget": 0.5},
        {"wave_checks": [{"run": "true"}]},
        {"sample": {"reviewer": "critic"}},
        {"sample": {"reviewer": "critic", "tolerance": 0.3, "min": 1}},
    ):
        keys |= extra if draw(rarely) else {}
    return steps, keys


def pick(things, number):
    things = list(things)
    return things[number % len(things)] if things else None


class JobMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.line = Line(Path(self.folder.name))
        self.claims, self.read = [], None
        self.savepoint = transaction.savepoint()

    def teardown(self):
        try:
            self.finish_by_saying_yes()
        finally:
            transaction.savepoint_rollback(self.savepoint)
            self.folder.cleanup()

    @initialize(plan=plans())
    def submit(self, plan):
        self.steps, self.keys = plan
        self.line.submit(self.steps, **self.keys)

    @rule()
    def claim(self):
        Order.objects.update(not_before=None)
        Agent.objects.update(paused_until=None)
        while claimed := claims.claim(self.line.claimant, 3):
            self.claims += claimed
            for claim in claimed:
                self.check_needs_are_approved(claim.attempt.order)

    def check_needs_are_approved(self, order):
        orders = order.job.orders.current()
        assert all(needed.approved for needed in orders.filter(key__in=order.needs))
        for needed in orders.filter(step__name__in=order.step.needs):
            assert needed.approved or needed.status in ("skipped", "cancelled")

    @precondition(lambda self: self.claims)
    @rule(number=picks, fails=rarely, differently=rarely, count=st.integers(1, 3))
    def hand_in(self, number, fails, differently, count):
        """Up to `count` at once, of which only the first may fail or come out differently."""
        works, wanted = {}, set()
        for _ in range(min(count, len(self.claims))):
            claim = self.claims.pop(number % len(self.claims))
            attempt, order = Attempt.objects.get(pk=claim.attempt.pk), claim.attempt.order
            files = judging([order.variables.get("reviewed")] if differently else [])(order)
            if differently and not files and not order.allow_unchanged:
                files = dict.fromkeys(order.cell.literals, f"attempt {attempt.pk}\n")
            works[attempt.pk] = self.line.work_of(claim, files, "Too short" if fails else "", cost=0.1)
            wanted |= {attempt.pk} if attempt.outcome == "running" and not attempt.stop else set()
            fails = differently = False

        taken = hand_in_all(works)
        stopped = set(Attempt.objects.filter(pk__in=works).exclude(stop="").values_list("pk", flat=True))
        assert taken == wanted - stopped  # one hand-in may stop another

    @rule()
    def work_through(self):
        self.claim()
        while self.claims:
            self.hand_in(0, fails=False, differently=False, count=3)
            self.claim()

    @precondition(lambda self: self.claims)
    @rule(number=picks, outcome=st.sampled_from(["interrupted", "released", "outage", "broken", "asked"]))
    def end_otherwise(self, number, outcome):
        self.line.end(self.claims.pop(number % len(self.claims)), Outcome(outcome), "Why?")

    @precondition(lambda self: self.claims)
    @rule(number=picks)
    def lose_lease(self, number):
        Attempt.objects.filter(pk=pick(self.claims, number).attempt.pk).update(lease_until=timezone.now())
        leases.expire()

    @contextmanager
    def within(self, effect):
        """What an action starts, drops and undoes is no more than was said of it."""
        job, said = self.line.job, effect.extent
        orders, by_plan = job.orders.planned(), job.decisions.filter(actor="plan")
        before, automatic = {order.pk: order for order in orders.all()}, by_plan.count()
        yield
        moves = [(before.get(order.pk, Order(status="new")), order) for order in orders.all()]
        undone = [new for old, new in moves if old.status in WITH_RESULT and new.status not in WITH_RESULT]
        others = [new for old, new in moves if old.status != new.status and new not in undone]
        assert len(undone) <= said.undoes, effect.text
        assert sum(order.status in DROPPED for order in others) <= said.drops, effect.text
        if by_plan.count() == automatic:  # otherwise the plan's own yes has started more
            assert sum(order.status == "ready" for order in others) <= said.starts, effect.text

    @precondition(lambda self: self.line.items())
    @rule(number=picks)
    def read_an_item(self, number):
        self.read = pick(self.line.items(), number)

    @precondition(lambda self: self.line.items())
    @rule(number=picks, choice=picks, partly=rarely, late=st.booleans())
    def answer(self, number, choice, partly, late):
        """If `late`, it answers the item that it read earlier, whatever has happened since."""
        item = (late and self.read) or pick(self.line.items(), number)
        chosen = pick([item.recommendation, item.recommendation, "later", *item.answers], choice)
        orders = item.orders[:1] if partly else ()
        with suppress(Refused):
            effect = (
                answers.preview(item.pk, chosen, orders)[1] if partly else item.effects.get(chosen, Effect())
            )
            with nullcontext() if chosen == "reply" and not partly else self.within(effect):
                answers.answer(item.pk, chosen, "owner", "A note.", orders)

    @rule(number=picks, action=st.sampled_from(["retry", "retry", "cancel", "defect", "by hand"]))
    def intervene(self, number, action):
        order = pick(self.line.job.orders.current().order_by("position"), number)
        with suppress(Refused):
            if action in ("retry", "cancel"):
                agent = "other" if action == "retry" and number % 3 == 0 else None
                with self.within(steering.orders_effect(Forecast(order.job), [order], action, agent)):
                    steering.steer_orders(order.job, [order], action, "owner", agent=agent)
            elif action == "by hand":
                with self.within(effect_of(order)):
                    hand_in(self.line, order.key, dict.fromkeys(order.cell.literals, f"by hand {number}\n"))
            elif sample := pick(Sample.objects.all(), number):
                with self.within(defect_effect(sample)):
                    judge(sample.attempt_id, "defect", "owner", "Wrong.")

    @rule(number=picks)
    def change_the_plan(self, number):
        if number == 7 and self.line.state() != "finished":
            steering.steer_job(self.line.job, "cancel", "owner")
        pick(self.steps, number)["task"] = f"Wording {number % 3}."
        self.line.submit(self.steps, agreed=True, **self.keys)

    @invariant()
    def limits_hold(self):
        job, live = self.line.job, list(Attempt.objects.live().select_related("order"))
        assert len(live) <= job.slots
        paths = Counter(
            path for a in live if a.order.step.kind in ("plan", "repair") for path in a.order.writes
        )
        assert max(paths.values(), default=1) == 1

    @invariant()
    def nothing_is_done_without_evidence(self):
        for order in self.line.job.orders.filter(status="done"):
            attempt = order.latest
            assert (attempt.round, attempt.outcome) == (order.round, "done")
            assert attempt.checks.filter(
                kind="re-check", passed=True, order_digest=order.digest, output=attempt.output
            )
            assert all(store.read(change.after) for change in store.output(attempt.output).changes)

    @invariant()
    def approved_outputs_fit_on_each_other(self):
        files = {}
        for change in store.history(finished_orders(self.line.job).values_list("latest__output", flat=True)):
            assert change.before == files.get(change.path)
            files[change.path] = change.after

    @invariant()
    def nothing_waits_for_ever_without_an_item(self):
        state = self.line.state()
        if state == "waiting":
            assert self.line.items()
        if state in ("finished", "cancelled"):
            assert not self.line.items()
            assert not self.line.job.orders.current().unfinished()
        if state == "finished":
            assert not self.line.job.orders.current().filter(status__in=WITH_RESULT, approved=False)
        if state != "running" and not Attempt.objects.live():
            events = self.line.job.seq
            advance(self.line.job)
            assert (self.line.job.seq, statuses.compute_statuses(self.line.job)[1]) == (events, [])

    @invariant()
    def statuses_are_those_of_the_whole_job(self):
        """Writers that were passed over move with a claim, and are brought up to date by its hand-in."""
        job = self.line.job
        if job.incremental:
            running = Attempt.objects.live().exists()
            changes = statuses.compute_statuses(job)[1]
            assert [c for c in changes if not (running and c[0]["status"] in PASSED_OVER)] == []

    @invariant()
    def no_item_would_do_more_than_it_says(self):
        """Only a price may have moved, which is caught when the item is answered."""
        for item in self.line.items():
            now = answers.preview(item.pk, "yes")[1]
            assert not replace(now.extent, cost=0).exceeds(item.effects[item.recommendation].extent), now.text

    def finish_by_saying_yes(self):
        """Whatever has happened, good work and yes bring the job to its end."""
        for _ in range(60):
            self.work_through()
            if not self.line.items():
                break
            answers.answer(self.line.items()[0].pk, "yes", "owner", "A note.")
        assert self.line.state() in ("finished", "cancelled")
        assert verify_job(self.line.job) == []
        self.nothing_waits_for_ever_without_an_item()
        self.approved_outputs_fit_on_each_other()


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_random_histories_keep_the_invariants(db):
    histories = 6 if connection.vendor == "sqlite" else 3  # both databases get the same ones
    options = settings(
        max_examples=int(os.environ.get("WAVECARD_TEST_HISTORIES", histories)),
        stateful_step_count=25,
        phases=[Phase.generate],  # shrinking a history would take many minutes
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(JobMachine, settings=options)
