"""A step's alternatives run on its pilot, and the one that is picked does the rest."""

from dataclasses import replace

import pytest

from coordination.actions import answers, steering
from coordination.actions.compare_plan import diff_plan
from coordination.actions.screen import screen_for_cards
from coordination.actions.submit import NeedsConsent, submit
from coordination.actions.write_record import write_as_person
from coordination.db import store
from coordination.errors import Refused
from coordination.plans.errors import PlanError
from coordination.queries.kept_checks import written_plan
from coordination.results import alternatives, outputs
from coordination.results.ledger import check_events, database
from coordination.results.verify import verify_job
from coordination.team import children, messages, records
from tests.coordination.team.test_children import yield_to_children
from tests.support.plans import step, write_plan
from workers.validate_plan import prepare

AGENTS = {"cheap": {"command": "true"}, "strong": {"command": "true; true"}, "twin": {"command": "true"}}
COMPARE = {"big": {"agent": "strong"}, "terse": {"task": "Be brief on {{ n }}."}}


def comparing(name="a", count=5, **keys):
    return step(name, count, **{"agent": "cheap", "pilot": 2, "compare": COMPARE, **keys})


def run(line, failing=()):
    """Returns the id, the agent and the task of each attempt. The strong agent costs ten times as much."""
    ran = []
    while claim := line.claim():
        order, agent = claim.attempt.order, claim.attempt.agent.name
        line.finish(claim, fails="Too short" * (order.key in failing), cost=1 if agent == "strong" else 0.1)
        ran.append((order.key, agent, order.task))
    return ran


def exported(line):
    changes = outputs.final_changes(line.job, unapproved=True)
    return {path: store.text(change.after) for path, change in changes.items()}


def test_the_same_orders_run_under_each_and_the_card_gives_their_figures(line):
    line.submit([comparing()], agents=AGENTS, attempts=1)

    ran = run(line, failing=["a@original/1"])
    screen_for_cards(line.job)

    assert sorted(ran) == [
        ("a@big/1", "strong", "Do a."),
        ("a@big/3", "strong", "Do a."),
        ("a@original/1", "cheap", "Do a."),
        ("a@original/3", "cheap", "Do a."),
        ("a@terse/1", "cheap", "Be brief on 1."),
        ("a@terse/3", "cheap", "Be brief on 3."),
    ]
    figures = [
        (a["name"], a["passed"], a["unscreened"], a["rest_cost"]) for a in alternatives.of_item(line.item())
    ]
    assert figures == [("original", 1, 0, 0.3), ("big", 2, 0, 3), ("terse", 2, 0, 0.3)]
    assert line.item().answers == ["pick:terse", "pick:big", "pick:original"]
    assert exported(line) == {}


@pytest.mark.parametrize(
    ("name", "agent", "task"),
    [("original", "cheap", "Do a."), ("big", "strong", "Do a."), ("terse", "cheap", "Be brief on 4.")],
)
def test_a_pick_keeps_its_outputs_and_runs_the_rest_with_it_alone(line, name, agent, task):
    line.submit([comparing()], agents=AGENTS)
    run(line)
    spent, quoted = line.job.spent, line.item().effects[f"pick:{name}"].extent.cost

    line.answer("compare", f"pick:{name}", "Mind the tone.")

    assert line.approved() == ["a/1", "a/3"]
    assert line.order("a/4").decisions.get().note == "Mind the tone."
    ran = run(line)
    assert ([key for key, _, _ in ran], ran[1]) == (["a/2", "a/4", "a/5"], ("a/4", agent, task))
    assert float(line.job.spent - spent) == quoted
    line.answer("accept")
    assert (line.state(), list(line.statuses())) == ("finished", [f"a/{n}" for n in range(1, 6)])
    assert exported(line)["a/1.txt"] == f"a@{name}/1\n"
    assert verify_job(line.job) == []


def test_a_pick_survives_a_rerun_and_being_written_into_the_plan(line):
    line.submit([comparing()], agents=AGENTS)
    run(line)
    line.answer("compare", "pick:big")
    run(line)

    line.submit([comparing(count=6)], agents=AGENTS)
    assert run(line) == [("a/6", "strong", "Do a.")]

    line.submit([step("a", 6, agent="strong", pilot=2)], agents=AGENTS)
    assert run(line) == []
    assert verify_job(line.job) == []


def test_an_edit_that_the_pick_overrides_is_stored_and_redoes_nothing(line):
    line.submit([comparing()], agents=AGENTS)
    run(line)
    line.answer("compare", "pick:terse")
    run(line)

    line.submit([comparing(task="Do it well.")], agents=AGENTS)

    assert (written_plan(line.job).steps[0].task, run(line)) == ("Do it well.", [])
    assert verify_job(line.job) == []


def test_a_new_alternative_reopens_the_question_and_only_it_is_paid_for(line):
    line.submit([comparing()], agents=AGENTS)
    run(line)
    line.answer("compare", "pick:big")

    line.submit([comparing(compare=COMPARE | {"kind": {"task": "Be kind."}})], agents=AGENTS, agreed=True)

    assert [key for key, _, _ in run(line)] == ["a@kind/1", "a@kind/3"]
    line.answer("compare", "pick:terse")
    assert line.approved() == ["a/1", "a/3"]


@pytest.mark.parametrize(("task", "redone"), [("Be brief on {{ n }}.", 0), ("Be briefer.", 3)])
def test_comparing_again_says_which_pick_brings_the_earlier_results_back(line, task, redone):
    line.submit([comparing()], agents=AGENTS)
    run(line)
    line.answer("compare", "pick:terse")
    run(line)
    again = COMPARE | {"terse": {"task": task}, "kind": {"task": "Be kind."}}
    line.submit([comparing(compare=again)], agents=AGENTS, agreed=True)
    run(line)

    effects = line.item("compare").effects
    assert "That replaces 3 earlier results." in effects["pick:original"].text
    assert (effects["pick:terse"].extent.starts, effects["pick:terse"].extent.undoes) == (redone, redone)
    line.answer("compare", "pick:terse")
    assert len(run(line)) == redone


def test_comparing_after_the_work_says_what_a_pick_would_redo(line):
    line.submit([step("a", 5, agent="cheap")], agents=AGENTS)
    run(line)
    line.answer("accept")

    line.submit([comparing()], agents=AGENTS)

    assert {key.partition("/")[0] for key, _, _ in run(line)} == {"a@big", "a@terse"}
    assert {a["name"]: a["redoes"] for a in alternatives.of_item(line.item())} == {
        "original": 0,
        "big": 3,
        "terse": 3,
    }
    line.answer("compare", "pick:original")
    assert (run(line), line.state()) == ([], "finished")


def test_a_changed_alternative_takes_consent_and_reruns_alone(line):
    line.submit([comparing()], agents=AGENTS)
    run(line)
    before, changed = line.item(), [comparing(compare=COMPARE | {"terse": {"task": "Be briefer."}})]
    with pytest.raises(NeedsConsent):
        line.submit(changed, agents=AGENTS)

    line.submit(changed, agents=AGENTS, agreed=True)

    with pytest.raises(answers.Outdated):
        answers.answer(before.pk, "pick:terse", "owner")
    assert [key for key, _, _ in run(line)] == ["a@terse/1", "a@terse/3"]


def test_the_pilot_orders_that_come_from_the_pick_are_not_announced_as_new(line):
    line.submit([step("b", agent="cheap")], agents=AGENTS)
    submission = prepare(write_plan(line.folder, [step("b", agent="cheap"), comparing()], agents=AGENTS))

    assert diff_plan(None, submission).new == 1 + 3 * 2 + 3
    assert "Adds 9 new orders" in str(diff_plan(line.job, submission))


def test_a_plan_that_was_read_before_the_pick_cannot_undo_it(line):
    line.submit([comparing()], agents=AGENTS)
    run(line)
    stale = prepare(write_plan(line.folder, [comparing()], agents=AGENTS))
    line.answer("compare")

    with pytest.raises(Refused, match="picked meanwhile"):
        submit(stale, "owner", agreed=True)


def test_the_picked_alternatives_failures_come_up_as_usual(line):
    line.submit([comparing()], agents=AGENTS)
    run(line, failing=["a@big/1", "a@terse/3"])
    assert "asked later about 1 order that failed" in line.item().effects["pick:big"].text

    line.answer("compare", "pick:big")
    run(line)

    assert line.item("failure").orders == ["a/1"]


@pytest.mark.parametrize("name", ["original", "twin"])
def test_a_step_that_fans_out_keeps_the_picked_outputs_although_the_digests_are_alike(line, name):
    each = {"f": {"from": "a", "files": "a/*.txt"}}
    later = comparing("b", None, each=each, writes=["b/{{ f[2:] }}"], compare={"twin": {"agent": "twin"}})
    line.submit([step("a", 3, agent="cheap"), later], agents=AGENTS)
    run(line)
    line.answer("accept")
    assert len(run(line)) == 4

    line.answer("compare", f"pick:{name}")

    assert len(run(line)) == 1
    assert exported(line)["b/1.txt"].startswith(f"b@{name}/")
    assert verify_job(line.job) == []


def test_alternatives_start_from_earlier_writers_and_release_what_needs_them(line):
    polish = comparing("b", 3, needs=["a"], writes=["a/{{ n }}.txt"])
    line.submit(
        [step("a", 3, agent="cheap"), polish, step("c", 3, agent="cheap", needs=["b/{{ n }}"])], agents=AGENTS
    )
    run(line)
    assert line.item("accept").effects["accept"].extent.starts == 6
    line.answer("accept")
    run(line)

    line.answer("compare", "pick:big")

    assert sorted(key for key, _, _ in run(line)) == ["b/3", "c/1", "c/2"]
    assert exported(line)["a/1.txt"] == "a/1\nb@big/1\n"


def test_verify_notices_an_alternative_that_nobody_picked(line):
    line.submit([comparing()], agents=AGENTS)
    run(line)
    line.answer("compare", "pick:big")
    ledger = database.load(line.job)

    without = replace(ledger, events=[event for event in ledger.events if event.kind != "alternative.picked"])

    assert "runs an alternative that nobody picked" in " ".join(check_events.record_faults(without))


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"pilot": None}, "as in pilot: 5"),
        ({"compare": {}}, "Nothing is compared"),
        ({"compare": {"same": {"agent": "cheap"}}}, "Nothing is compared"),
        ({"compare": [{"agent": "strong"}]}, "Give each alternative a name"),
        ({"compare": {"x": {"agent": "storng"}}}, "Did you mean 'strong'"),
        ({"compare": {"x": {"task": "{{ m }}"}}}, "'m'"),
        ({"compare": {"x": {"task": "A."}, "y": {"task": "A."}}}, "same task and agent as 'x'"),
        ({"compare": {"original": {"agent": "strong"}}}, "another name"),
        ({"compare": {f"x{n}": {"task": f"{n}."} for n in range(6)}}, "At most 6"),
        ({"confirm": True}, "confirm does not go with compare"),
        ({"writes": ["all.txt"]}, "its own files"),
    ],
)
def test_a_comparison_that_cannot_work_is_refused(line, keys, said):
    with pytest.raises(PlanError, match=said):
        line.submit([comparing(**keys)], agents=AGENTS)


def test_a_message_to_an_order_reaches_it_under_every_alternative(line):
    line.submit([comparing()], agents=AGENTS)
    messages.send(line.job, "a/1", "Mind the tone.", "owner")

    assert [messages.addressed_to(line.order(key)).count() for key in ("a@big/1", "a@big/3")] == [1, 0]


def test_a_trial_keeps_its_agent(line):
    line.submit([comparing()], agents=AGENTS)
    run(line)

    with pytest.raises(Refused, match="keeps its agent"):
        steering.steer_orders(line.job, [line.order("a@terse/1")], "retry", "owner", agent="strong")


def test_a_step_that_is_no_larger_than_its_pilot_is_compared_as_a_whole(line):
    steps = [
        comparing(count=None, compare={"big": {"agent": "strong"}}),
        step("b", agent="cheap", needs=["a"]),
    ]
    line.submit(steps, agents=AGENTS)
    assert [key for key, _, _ in run(line)] == ["a@original", "a@big"]

    assert "Lets 1 order of b start" in line.answer("compare", "pick:big").effect
    assert (line.statuses()["b"], exported(line)) == ("ready", {"a.txt": "a@big\n"})


def test_the_children_of_the_picked_pilot_move_and_are_approved_with_it(line):
    line.submit([comparing(count=2, pilot=1)], agents=AGENTS)
    while claim := line.claim():
        order = claim.attempt.order
        if claim.attempt.number == 1 and order.key.count("/") < 3:
            children.spawn(claim.attempt.pk, "part", "Do a part.", order.writes)
            yield_to_children(line, claim)
        else:
            line.finish(claim, files={order.writes[0]: order.key})

    line.answer("compare", "pick:big")

    assert sorted(line.approved()) == ["a/1", "a/1/part", "a/1/part/part"]
    assert sorted(line.statuses()) == ["a/1", "a/1/part", "a/1/part/part", "a/2"]
    assert verify_job(line.job) == []


def test_a_pilot_whose_premise_changed_is_redone_before_a_pick_can_approve_it(line):
    line.submit([comparing(count=2, pilot=1)], agents=AGENTS, records={"style": {"data": {"tone": "casual"}}})
    while claim := line.claim():
        records.read(claim.attempt.pk, "style", None)
        line.finish(claim)

    write_as_person(line.job, records.Write("style", 1, {"tone": "warm"}), "owner")

    assert line.items("compare") == []
    assert sorted(key for key, _, _ in run(line)) == ["a@big/1", "a@original/1", "a@terse/1"]
    assert (len(line.items("compare")), verify_job(line.job)) == (1, [])
