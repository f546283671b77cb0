"""A hand-in or a yes gives the statuses that the whole job would, at a cost that does not grow with it."""

import random
from contextlib import contextmanager

import pytest
from django.db import connection

from coordination.actions import answers, claims
from coordination.orders import statuses
from coordination.rules.status import PASSED_OVER
from tests.support import shapes
from tests.support.plans import step


class Meter:
    """Counts statements and, on SQLite, its instructions in hundreds, which grow with every row it reads."""

    def __init__(self):
        self.statements = self.instructions = 0

    @contextmanager
    def __call__(self):
        watch = getattr(connection.connection, "set_progress_handler", lambda handler, every: None)
        watch(self._tick, 100)
        with connection.execute_wrapper(self._count):
            yield
        watch(None, 0)

    def _count(self, execute, *arguments):
        self.statements += 1
        return execute(*arguments)

    def _tick(self):
        self.instructions += 1


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_an_order_costs_no_more_in_a_larger_job(line, shape):
    def cost(size):
        line.submit(shapes.SHAPES[shape](size), name=f"job-{size}")
        orders = shapes.run(line, meter := Meter())
        return meter.statements / orders, meter.instructions / orders

    (statements, instructions), (more_statements, more_instructions) = cost(4), cost(20)

    assert more_statements <= statements * 1.1  # the first step of a chain needs nothing, and takes fewer
    assert more_instructions <= instructions * 1.5


def random_steps(chance):
    steps = []
    for name in "abcd":
        needs = [chance.choice([s["id"], s["id"] + "/{{ n }}"]) for s in steps if chance.random() < 0.3]
        cells = ["o/{{ n }}.txt", "o/1.txt", "o/*.txt", "notes.txt", name + "/{{ n }}.txt"]
        steps.append(step(name, 3, needs=needs, writes=chance.sample(cells, chance.randint(1, 2))))
    return steps


@pytest.mark.parametrize("seed", range(4))
def test_writers_that_fail_and_are_accepted_in_any_order_stand_as_in_the_whole_job(line, seed):
    chance, running, compared = random.Random(seed), [], 0
    line.submit(random_steps(chance), attempts=1, slots=3)
    while line.state() != "finished":
        running += claims.claim(line.claimant, 3)
        if running:
            claim = running.pop(chance.randrange(len(running)))
            line.finish(claim, fails="Too short" * (chance.random() < 0.15))
        else:
            item = chance.choice(line.items())
            choice = chance.choice(["yes", "yes", "skip"]) if item.kind == "failure" else "yes"
            answers.answer(item.pk, choice, "owner", orders=chance.sample(item.orders, min(item.count, 2)))
        if (job := line.job).incremental:
            changes = statuses.compute_statuses(job)[1]
            assert [new for old, new in changes if not (running and old["status"] in PASSED_OVER)] == []
            compared += 1

    assert compared >= 5
