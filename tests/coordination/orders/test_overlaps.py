from contextlib import closing

import pytest

from coordination.actions import by_hand, steering
from coordination.actions.claims import Claim
from coordination.actions.hand_in import hand_in_all
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Attempt
from coordination.results.outputs import final_changes
from tests.support.plans import step
from workers.attempts.run import Run
from workers.workdir import WorkDir

WRITERS = [step("w", 3, writes=["log.txt"])]


def text(line, path="log.txt"):
    return store.read(final_changes(line.job, unapproved=True)[path].after).decode().split()


def hand_in(line, key, files, bases=None):
    order = line.order(key)
    bases = order.bases if bases is None else bases
    work = line.work_of(Claim(Attempt(order=order, bases=bases), None), files)
    return by_hand.hand_in(order.pk, by_hand.Opened(bases, order.started), work, "owner")[0]


def test_overlapping_cells_queue_and_each_starts_from_the_one_before(line):
    line.submit([*WRITERS, step("free"), step("glob", writes=["lo*.txt"])], slots=8)
    first, free = iter(line.claim, None)
    assert (first.attempt.order.key, free.attempt.order.key) == ("w/1", "free")
    line.finish(first)

    assert line.run(files=lambda order: None if order.cell.literals else {"lot.txt": "x"}) == [
        "w/2",
        "w/3",
        "glob",
    ]
    assert text(line) == ["w/1", "w/2", "w/3"]


def test_across_waves_a_writer_waits_for_approval(line):
    line.submit([step("early", writes=["log.txt"]), step("a"), step("late", needs=["a"], writes=["log.txt"])])
    line.run()
    line.answer("accept", "accept", orders=["a"])
    assert line.run() == []

    line.answer("accept")
    assert (line.run(), text(line)) == (["late"], ["early", "late"])


def test_a_stuck_writer_is_passed_over_and_rejoins_last(line):
    line.submit(WRITERS)
    line.run({"w/1"})
    with pytest.raises(Refused, match="have changed since"):
        line.answer("failure", "waive")
    line.answer("failure")

    assert (line.run(), text(line)) == (["w/1"], ["w/2", "w/3", "w/1"])


def test_an_output_is_neither_approved_nor_exported_without_its_base(line):
    line.submit([step("a"), step("b", needs=["a"])], approve="auto")
    line.run()
    steering.steer_orders(line.job, [line.order("a")], "retry", "owner")

    assert (line.statuses()["b"], line.approved(), final_changes(line.job, unapproved=True)) == (
        "done",
        [],
        {},
    )
    assert line.run() == ["a"]  # the same bytes again
    assert (line.approved(), line.state()) == (["a", "b"], "finished")


def test_other_bytes_give_everything_on_top_of_them_a_new_round(line):
    line.submit([*WRITERS, step("index", needs=["w"])], approve="auto")
    line.run()
    steering.steer_orders(line.job, [line.order("w/1")], "retry", "owner")
    line.finish(line.claim(), {"log.txt": "better\n"})

    assert (line.run(), text(line)) == (["w/2", "w/3", "index"], ["better", "w/2", "w/3"])


@pytest.fixture
def conflict(line):
    """A person fixes the first writer's file while the second is working on it."""
    line.submit([step("w", 2, writes=["log.txt"])])
    line.finish(line.claim())
    second = line.claim()
    hand_in(line, "w/1", {"log.txt": "fixed\n"})
    line.finish(second)
    assert (line.item("conflict").orders, text(line)) == (["w/2"], ["fixed"])


@pytest.mark.usefixtures("conflict")
def test_yes_redoes_the_later_order_with_both_sides_at_hand(line):
    line.answer("conflict")
    redo = line.claim()
    (draft,) = store.output(redo.brief.draft).changes
    line.finish(redo)

    assert (store.read(draft.after), text(line)) == (b"w/1\nw/2\n", ["fixed", "w/2"])


@pytest.mark.usefixtures("conflict")
def test_keeping_the_earlier_side_skips_the_later_order(line):
    line.answer("conflict", "keep-earlier")

    assert (line.statuses()["w/2"], text(line)) == ("skipped", ["fixed"])


@pytest.mark.usefixtures("conflict")
def test_merging_by_hand_settles_the_item(line):
    attempt = hand_in(line, "w/2", {"log.txt": "merged\n"})

    assert (attempt.author, line.items("conflict"), text(line)) == ("owner", [], ["merged"])


@pytest.mark.usefixtures("conflict")
def test_keeping_the_later_side_goes_through_the_checker_without_the_agent(line):
    line.answer("conflict", "keep-later")
    claim = line.claim()
    with closing(WorkDir()) as workdir, workdir.slot() as slot:
        slot.lease.renew()
        work = Run(claim, slot).perform()
    hand_in_all({claim.attempt.pk: work})

    assert (line.statuses()["w/2"], len(work.checks), text(line)) == ("done", 2, ["w/1", "w/2"])
