"""Each order's status and bases, given all the others. An order's output is named after it here."""

from itertools import permutations

import pytest

from coordination.rules.dependencies import Entry, Link, Place, StepEntry, resolve
from coordination.rules.files import Output, digest
from coordination.rules.outcomes import Outcome
from coordination.rules.status import Evidence, Status, Trace


class Job:
    def __init__(self):
        self.steps, self.orders = {}, {}

    def step(self, name, wave=1, **fields):
        self.steps[name] = StepEntry(name, wave, **fields)

    def order(self, key, state="new", *, on=(), output=None, **fields):
        """Adds an order, last in the plan. `on` names the bases that its result started from."""
        number = len(self.orders) + 1
        done = Trace(number, Outcome.DONE, output or key, on, proven=True)
        attempts = {
            "new": [],
            "skipped": [],
            "cancelled": [],
            "running": [Trace(number, Outcome.RUNNING)],
            "yielded": [Trace(number, Outcome.YIELDED)],
            "stuck": [Trace(number, Outcome.FAILED)],
            "waived": [done._replace(outcome=Outcome.FAILED, proven=False, approved=True)],
            "done": [done],
            "approved": [done._replace(approved=True)],
        }[state]
        answer = {"skipped": "skip", "cancelled": "cancel"}.get(state, "")
        step = self.steps[key.partition("/")[0]]
        evidence = Evidence(attempts, allowed=1, dropped_by=answer)
        self.orders[key] = Entry(number, key, step, number, evidence, **fields)
        return number

    def resolve(self):
        return resolve(self.steps.values(), self.orders.values())

    def __getitem__(self, key):
        return self.resolve().places[self.orders[key].id]


@pytest.fixture
def job():
    """Step `a` is in the first wave, and `b`, in the second, needs all of it."""
    job = Job()
    job.step("a")
    job.step("b", 2, needs=["a"])
    return job


def ready(*bases):
    return Place(Status.READY, bases, held=False, approved=False, stale=False)


def waiting(bases=None):
    return Place(Status.WAITING, bases, held=True, approved=False, stale=False)


def stale(bases=None):
    return Place(Status.DONE, bases, held=True, approved=False, stale=True)


def approved(*bases):
    return Place(Status.DONE, bases, held=False, approved=True, stale=False)


SKIPPED = Place(Status.SKIPPED, None, held=True, approved=False, stale=False)


def test_an_order_that_needs_nothing_is_ready(job):
    job.order("a")
    assert job["a"] == ready()


@pytest.mark.parametrize(
    ("state", "expected"),
    [
        ("new", waiting()),
        ("running", waiting()),
        ("stuck", waiting()),
        ("done", waiting(("a",))),
        ("approved", ready("a")),
        ("waived", ready("a")),
        ("skipped", SKIPPED),
        ("cancelled", SKIPPED),
    ],
)
@pytest.mark.parametrize("needer", ["b", "single"])
def test_a_need_on_a_step_or_an_order_waits_for_approval(job, needer, state, expected):
    job.step("single", 2)
    job.order("a", state)
    job.order("b")
    job.order("single", needs=["a"])
    assert job[needer] == expected


def test_a_need_on_one_order_does_not_wait_for_the_rest_of_its_step(job):
    job.step("single", 2)
    job.order("a/1", "approved")
    job.order("a/2", "running")
    job.order("b")
    job.order("single", needs=["a/1"])
    assert (job["single"], job["b"]) == (ready("a/1"), waiting())


def test_a_need_on_an_order_that_does_not_exist_skips(job):
    job.order("a", "approved")
    job.order("b", needs=["a/gone"])
    assert job["b"] == SKIPPED


def test_a_step_without_orders_skips_everything_after_it(job):
    job.step("c", 3, needs=["b"])
    job.order("b")
    job.order("c")
    assert (job["b"], job["c"]) == (SKIPPED, SKIPPED)


def test_the_outputs_that_a_step_kept_are_joined_into_one_base(job):
    job.order("a/1", "approved")
    job.order("a/2", "skipped")
    job.order("a/3", "approved")
    job.order("b")
    [(name, join)] = job.resolve().joins.items()
    assert Output.decode(join) == Output(bases=("a/1", "a/3"))
    assert name == digest(join)
    assert job["b"] == ready(name)


@pytest.mark.parametrize(
    ("state", "output", "b", "c"),
    [
        ("running", None, Place(Status.DONE, None, True, False, False), waiting()),
        ("done", "a", Place(Status.DONE, ("a",), True, False, False), waiting(("b",))),
        ("approved", "a", approved("a"), ready("b")),
        ("approved", "other", stale(("other",)), waiting()),
        ("skipped", None, stale(), waiting()),
    ],
)
def test_a_result_outlives_the_redo_of_its_base_only_if_the_same_bytes_come_back(job, state, output, b, c):
    job.step("c", 3, needs=["b"])
    job.order("a", state, output=output)
    job.order("b", "approved", on=["a"])
    job.order("c")
    assert (job["b"], job["c"]) == (b, c)


def test_a_changed_base_makes_every_result_on_top_of_it_stale(job):
    job.step("c", 3, needs=["b"])
    job.order("a", "approved", output="other")
    job.order("b", "approved", on=["a"])
    job.order("c", "approved", on=["b"])
    assert job["c"] == stale()


@pytest.mark.parametrize(
    ("state", "same_wave", "later_wave"),
    [
        ("new", waiting(), waiting()),
        ("running", waiting(), waiting()),
        ("done", ready("a"), waiting(("a",))),
        ("approved", ready("a"), ready("a")),
        ("stuck", ready(), ready()),
        ("skipped", ready(), ready()),
        ("cancelled", ready(), ready()),
    ],
)
def test_a_writer_waits_for_the_one_ahead_in_its_cell(job, state, same_wave, later_wave):
    job.step("same")
    job.step("later", 2)
    job.order("a", state, writes=["docs/**"])
    job.order("same", writes=["docs/one.md"])
    job.order("later", writes=["docs/two.md"])
    assert (job["same"], job["later"]) == (same_wave, later_wave)


def test_writers_of_separate_cells_do_not_wait(job):
    job.order("a/1", "running", writes=["docs/*.md"])
    job.order("a/2", writes=["docs/*.txt"])
    assert job["a/2"] == ready()


def test_a_writer_starts_from_the_last_writer_of_each_of_its_files(job):
    job.order("a/1", "done", writes=["x"])
    job.order("a/2", "done", on=["a/1"], writes=["x"])
    job.order("a/3", "done", writes=["y"])
    job.order("a/4", writes=["x", "y"])
    assert job["a/4"] == ready("a/2", "a/3")


def test_a_writer_does_not_start_from_a_result_whose_own_need_is_unapproved(job):
    job.step("other", 2)
    job.order("a", "done")
    job.order("b", "done", on=["a"], writes=["x"])
    job.order("other", writes=["x"])
    assert job["other"] == waiting(("b",))


@pytest.mark.parametrize(
    ("one", "two", "first"),
    [
        ({}, {}, "a/1"),
        ({}, {"pilot": True}, "a/2"),
        ({"pilot": True}, {"turn": 5}, "a/2"),
        ({"turn": 7}, {"turn": 5}, "a/2"),
    ],
)
def test_writers_queue_by_turn_then_pilot_then_position(job, one, two, first):
    job.order("a/1", writes=["x"], **one)
    job.order("a/2", writes=["x"], **two)
    assert [key for key in job.orders if job[key] == ready()] == [first]


def test_a_writer_that_rejoins_its_wave_makes_later_waves_stale(job):
    job.step("later", 2)
    job.order("later", "approved", writes=["x"], turn=1)
    job.order("a", "done", writes=["x"], turn=2)
    assert job["later"] == stale(("a",))


def test_a_pilot_holds_back_only_the_orders_without_a_result(job):
    job.step("a", piloting=True)
    job.order("a/pilot", pilot=True)
    job.order("a/rest")
    job.order("a/kept", "approved")
    assert (job["a/pilot"], job["a/rest"], job["a/kept"]) == (ready(), waiting(()), approved())


@pytest.mark.parametrize(
    ("state", "expected"), [("running", waiting()), ("approved", ready("a", "fix")), ("skipped", ready("a"))]
)
@pytest.mark.parametrize("needer", ["b", "single"])
def test_whatever_needs_a_part_of_a_wave_needs_its_repair(job, needer, state, expected):
    job.step("fix", repair=True)
    job.step("single", 2)
    job.order("a", "approved")
    job.order("fix", state)
    job.order("b")
    job.order("single", needs=["a"])
    assert job[needer] == expected


@pytest.mark.parametrize(
    ("source", "issued_from", "expected"),
    [
        ("approved", None, Link()),
        ("approved", ("earlier",), Link()),
        ("approved", ("a",), Link(("b/1",), sound=True, approved=True)),
        ("skipped", None, Link(gone=True)),
    ],
)
def test_a_deferred_step_counts_once_it_has_fanned_out_over_its_present_needs(
    job, source, issued_from, expected
):
    job.step("b", 2, needs=["a"], deferred=True, issued_from=issued_from)
    job.order("a", source)
    if issued_from:
        job.order("b/1", "approved", on=["a"])
    assert job.resolve().steps["b"] == expected


@pytest.mark.parametrize(
    ("parent", "child", "statuses"),
    [
        ("running", "new", (Status.RUNNING, Status.WAITING)),
        ("yielded", "new", (Status.WAITING, Status.READY)),
        ("yielded", "stuck", (Status.WAITING, Status.STUCK)),
        ("yielded", "done", (Status.READY, Status.DONE)),
        ("yielded", "skipped", (Status.READY, Status.SKIPPED)),
    ],
)
def test_a_child_starts_once_its_parent_yields_and_the_parent_waits_for_it(job, parent, child, statuses):
    job.order("a/child", child, parent=job.order("a", parent))
    assert (job["a"].status, job["a/child"].status) == statuses


def test_a_finished_child_is_not_held_when_its_parent_runs_again(job):
    job.order("a/child", "done", parent=job.order("a", "running"))
    assert job["a/child"] == Place(Status.DONE, None, held=False, approved=False, stale=False)


def test_a_child_waits_for_its_own_children(job):
    child = job.order("a/child", "yielded", parent=job.order("a", "yielded"))
    job.order("a/child/leaf", parent=child)
    places = job.resolve().places
    assert [places[number].status for number in (1, 2, 3)] == [Status.WAITING, Status.WAITING, Status.READY]


@pytest.mark.parametrize(("state", "expected"), [("done", waiting(("a",))), ("approved", ready("a"))])
def test_children_are_approved_with_their_parent_and_are_no_base(job, state, expected):
    parent = job.order("a", state)
    job.order("a/child/leaf", "done", parent=job.order("a/child", "done", parent=parent))
    job.order("a/dropped", "skipped", parent=parent)
    job.order("b")
    accepted = [key for key in job.orders if job[key].approved]
    assert accepted == (["a", "a/child", "a/child/leaf"] if state == "approved" else [])
    assert job["b"] == expected


def test_the_order_of_the_arguments_does_not_matter(job):
    job.order("a/1", "approved", writes=["x"])
    job.order("a/2", "approved", on=["a/1"], writes=["x"])
    job.order("b/1", writes=["x"])
    job.order("b/2", writes=["x"])
    expected = job.resolve()
    for entries in permutations(job.orders.values()):
        assert resolve(reversed(job.steps.values()), entries) == expected
