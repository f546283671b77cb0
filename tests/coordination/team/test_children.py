from dataclasses import replace

import pytest

from coordination.actions import steering
from coordination.actions.hand_in import hand_in
from coordination.actions.write_record import write_as_person
from coordination.errors import Refused
from coordination.results.verify import verify_job
from coordination.rules.outcomes import Ending, Outcome
from coordination.team import children, records
from tests.coordination.actions.test_claims import lose_leases
from tests.support.plans import step

BOOK = [step("book", writes=["book/**"])]


def spawn(claim, name, *writes):
    return children.spawn(claim.attempt.pk, name, f"Write {name}.", writes or [f"book/{name}.md"])


def yield_to_children(line, claim, files=None):
    work = replace(line.work_of(claim, files or {}), ending=Ending(Outcome.YIELDED), checks=())
    hand_in(claim.attempt.pk, work)


@pytest.fixture
def parent(line):
    line.submit(BOOK, slots=1, attempts=1)
    return line.claim()


def test_with_one_slot_the_parent_yields_its_children_run_and_only_it_is_sampled(line, parent):
    spawn(parent, "one")
    spawn(parent, "two")
    assert line.statuses() == {"book": "running", "book/one": "waiting", "book/two": "waiting"}
    yield_to_children(line, parent, {"book/outline.md": "Two parts."})
    assert (line.statuses()["book"], line.order("book").used, verify_job(line.job)) == ("waiting", 0, [])

    line.finish(line.claim())
    line.finish(line.claim())
    again = line.claim()
    outputs = [parent.attempt.order.attempts.get(number=1).output]
    assert again.brief.carried == outputs + [
        line.order(key).latest.output for key in ("book/one", "book/two")
    ]
    line.finish(again, {"book/all.md": "Both."})
    assert line.item().orders == ["book"]
    line.answer("accept")
    assert (len(line.approved()), line.state(), verify_job(line.job)) == (3, "finished", [])


@pytest.mark.parametrize("writes", ["other.md", "**", "book/../x", "*/x.md", "book/one.md", "book/*"])
def test_a_child_gets_no_wider_cell_and_not_its_siblings(parent, writes):
    spawn(parent, "one")
    with pytest.raises(Refused, match=r"not inside your cell|overlaps|\.\."):
        spawn(parent, "two", writes)


def test_children_go_three_deep_and_cancelling_the_top_stops_them_all(line, parent):
    claim = parent
    for _ in range(3):
        spawn(claim, "part", "book/**")
        yield_to_children(line, claim)
        claim = line.claim()
    with pytest.raises(Refused, match="at most 3 deep"):
        spawn(claim, "part", "book/**")

    steering.steer_orders(line.job, [line.order("book")], "cancel", "owner")
    assert line.finish(claim, {"book/x": "x"}) is False
    assert (list(line.statuses().values()), line.state()) == (["cancelled"] * 4, "finished")
    assert verify_job(line.job) == []


def test_the_children_of_an_attempt_that_did_not_yield_never_run(line, parent):
    spawn(parent, "one")
    lose_leases()

    assert line.statuses() == {"book": "ready"}
    assert spawn(line.claim(), "one").key == "book/one"


def test_a_stuck_child_goes_on_the_card_and_the_parent_is_told_when_it_is_skipped(line, parent):
    spawn(parent, "one")
    spawn(parent, "two")
    children.cancel(parent.attempt.pk, "two")
    yield_to_children(line, parent)
    assert line.run({"book/one"}) == ["book/one"]
    line.answer("failure", "skip")

    assert "- book/one: skipped\n- book/two: cancelled" in line.claim().brief.text
    with pytest.raises(Refused, match="Retry book instead"):
        steering.steer_orders(line.job, [line.order("book/one")], "retry", "owner")


def test_children_spend_the_jobs_budget(line):
    line.submit(BOOK, budget=0.2, agents={"script": {"command": "true", "max_cost": 0.1}})
    parent = line.claim()
    for name in "abcd":
        spawn(parent, name)
    yield_to_children(line, parent)

    assert (line.run(cost=0.1), line.item().kind) == (["book/a", "book/b"], "budget")


def test_an_agent_that_may_run_nothing_cannot_run_a_command_as_its_childs_check(line):
    line.submit(BOOK, agents={"model": {"model": "openai:any", "tools": ["spawn", "write_file"]}})
    parent = line.claim()

    with pytest.raises(Refused, match="may not run any"):
        children.spawn(parent.attempt.pk, "one", "Write it.", ["book/one.md"], check="true")
    assert spawn(parent, "one").checks == []


def test_a_parent_is_redone_when_a_premise_of_its_child_changes(line):
    line.submit(BOOK, records={"style": {"data": {"tone": "dry"}}})
    parent = line.claim()
    spawn(parent, "one")
    yield_to_children(line, parent)
    child = line.claim()
    records.read(child.attempt.pk, "style")
    line.finish(child)
    write_as_person(line.job, records.Write("style", 1, {"tone": "warm"}), "owner")
    line.finish(line.claim(), {"book/one.md": "One."})

    assert 'tone of style was "dry", and owner set it to "warm"' in line.order("book").reopened
