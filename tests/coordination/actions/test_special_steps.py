import pytest

from coordination.actions.submit import preview
from coordination.db import store
from coordination.orders import fanout
from coordination.results import markdown
from coordination.rules.outcomes import Outcome
from tests.coordination.actions.test_claims import lose_leases
from tests.coordination.orders.test_overlaps import hand_in
from tests.support.plans import step, write_plan
from workers.validate_plan import prepare

FAN_OUT = [
    step("find", writes=["topics.csv"]),
    {
        "id": "write",
        "each": {"row": {"rows": "topics.csv", "key": "topic", "from": "find"}},
        "writes": ["{{ row.topic }}.md"],
    },
    step("index", needs=["write"]),
]
CHECKED = {"wave_checks": [{"run": "make test"}]}


def test_a_bad_instruction_costs_only_the_pilot_and_a_note_stays_for_the_whole_step(line):
    line.submit([step("a", 500, pilot=5)])
    pilot = line.run(cost=0.02)
    assert (len(pilot), line.item("pilot").orders) == (5, pilot)
    assert (
        line.item().advice == "Accepts the pilot unread and runs the other 495 orders of a, for about $9.90."
    )

    line.answer("pilot", "redo", "Shorter.")
    assert line.run() == pilot
    line.answer("pilot")
    assert (line.approved(), line.claim().brief.notes) == (pilot, ["Shorter."])


def test_a_pilot_does_not_wait_for_its_wave_and_the_plan_never_answers_it(line):
    line.submit([step("slow"), step("a", 9, pilot=2)], approve="auto")
    line.claim()
    line.run()

    assert (line.item().kind, line.approved()) == ("pilot", [])


def test_a_pilot_that_was_skipped_whole_still_asks_before_the_rest_runs(line):
    line.submit([step("a", 9, pilot=2)])
    line.run({f"a/{n}" for n in range(1, 10)})
    line.answer("failure", "skip")

    assert (line.run(), line.item("pilot").orders) == ([], [])
    line.answer("pilot")
    assert len(line.run()) == 7


def test_a_step_fans_out_over_an_approved_output_and_the_card_says_how_far(line):
    line.submit(FAN_OUT)
    line.finish(line.claim(), {"topics.csv": "topic\nbees\nants\n"})
    assert line.item().advice == "Approves 1 output unread. Issues 2 orders of write."
    assert list(line.statuses()) == ["find", "index"]

    line.answer("accept")
    assert line.run() == ["write/bees", "write/ants"]
    line.answer("accept")
    line.submit(FAN_OUT, {"unrelated.txt": "new"})
    assert line.run() == ["index"]


def test_a_doubt_about_a_table_from_an_earlier_step_is_shown_before_its_orders_are_issued(line):
    line.submit(FAN_OUT)
    line.finish(line.claim(), {"topics.csv": "topic\nbees\nants\nTotal\n"})
    assert "Issues 3 orders of write. topics.csv: Row 4 looks like a total" in line.item().advice

    job = line.item().job
    line.answer("accept")
    job.refresh_from_db()
    (warning,) = fanout.warnings_since(job, 0)
    assert warning.endswith('set cells: "1:3".')
    assert fanout.warnings_since(job, job.seq) == []


def test_an_output_that_cannot_be_fanned_out_over_goes_back_with_the_reason(line):
    line.submit(FAN_OUT, approve="auto")
    line.finish(line.claim(), {"topics.csv": "topic\nbees\nbees\n"})
    assert (line.item("failure").orders, line.statuses()["index"]) == (["find"], "waiting")

    line.answer("failure")
    again = line.claim()
    assert "bees" in again.brief.reason
    line.finish(again, {"topics.csv": "topic\nbees\n"})
    assert line.run() == ["write/bees", "index"]


@pytest.mark.parametrize("ending", ["failed", "interrupted", "lost"])
def test_a_confirm_step_runs_once_per_yes_whatever_its_ending(line, ending):
    line.submit([step("draft"), step("publish", needs=["draft"], confirm=True)], approve="auto")
    assert line.run() == ["draft"]
    line.answer("confirm")
    claim = line.claim()
    lose_leases() if ending == "lost" else line.end(claim, Outcome(ending))

    assert line.claim() is None
    assert f"It already ran, and ended as {ending}" in line.item("confirm").title
    line.answer("confirm")
    line.job.orders.update(not_before=None)
    assert (line.run(), line.state()) == (["publish"], "finished")


def test_wave_checks_run_on_the_combined_result_before_the_card(line):
    line.submit([step("a", 2)], {"Makefile": ""}, **CHECKED)
    line.finish(line.claim())
    line.finish(line.claim())
    check = line.claim()

    assert sorted(store.tree(line.job, check.attempt.bases)) == ["Makefile", "a/1.txt", "a/2.txt"]
    assert line.items() == []
    line.finish(check)
    assert line.item("accept").title == "2 outputs passed their checks (the wave checks)."


def test_a_failed_wave_check_is_repaired_by_one_order_that_later_waves_start_from(line):
    line.submit([step("a", 2), step("b", needs=["a/1"])], approve="auto", **CHECKED)
    line.run({"wave-check:1": "Two tests fail"})
    assert (line.item("wave-check").orders, line.approved()) == (["a/1", "a/2"], [])

    line.answer("wave-check")
    repair = line.claim()
    assert "Two tests fail" in repair.brief.reason
    line.finish(repair, {"a/2.txt": "mended"})
    assert line.run() == ["wave-check:1", "b", "wave-check:2"]
    assert store.read(store.tree(line.job, line.order("b").bases)["a/2.txt"].digest) == b"mended"
    assert line.state() == "finished"


def test_a_failed_wave_check_can_be_accepted_or_partly_redone(line):
    line.submit([step("a", 2)], **CHECKED)
    line.run({"wave-check:1"})
    line.answer("wave-check", "redo", orders=["a/2"])
    assert line.run({"wave-check:1"}) == ["a/2", "wave-check:1"]

    line.answer("wave-check", "accept")
    assert (line.approved(), line.state()) == (["a/1", "a/2"], "finished")


def test_a_repair_goes_when_the_steps_that_it_stood_on_are_renamed(line):
    def steps(first):
        return [step(first, task="First.", writes=["first.txt"]), step("b", needs=[first])]

    line.submit(steps("a"), approve="auto", **CHECKED)
    line.run({"wave-check:2"})
    line.answer("wave-check")
    line.submit(steps("renamed"), agreed=True, approve="auto", **CHECKED)
    line.run()

    assert (list(line.statuses()), line.state()) == (["renamed", "b"], "finished")


def test_a_note_reaches_the_orders_that_its_answer_fans_out(line):
    line.submit(FAN_OUT)
    line.finish(line.claim(), {"topics.csv": "topic\nbees\nants\n"})
    line.answer("accept", note="For children.")

    assert [claim.brief.notes for claim in iter(line.claim, None)] == [["For children."]] * 2


def test_a_pilots_note_reaches_the_orders_that_its_step_gains_later(line):
    line.submit([step("a", 4, pilot=2)], approve="auto")
    line.run()
    line.answer("pilot", note="Shorter.")
    line.run()
    line.submit([step("a", 5, pilot=2)], approve="auto")

    assert line.claim().brief.notes == ["Shorter."]


def test_accepting_part_of_a_pilot_does_not_start_the_rest(line):
    line.submit([step("a", 9, pilot=2)])
    good, bad = line.run()
    line.answer("pilot", orders=[good])
    assert (line.run(), line.item("pilot").orders) == ([], [bad])

    line.answer("pilot")
    assert len(line.run()) == 7


def test_a_repair_does_not_wait_for_the_needs_of_a_step_that_was_skipped(line):
    steps = [step("a"), step("x"), step("b", needs=["a"]), step("y", needs=["x"])]
    line.submit(steps, approve="auto", **CHECKED)
    line.run({"x", "wave-check:2"})
    line.answer("failure", "skip")
    line.answer("wave-check")

    assert line.run() == ["repair:2", "wave-check:2"]


def test_a_repair_never_runs_a_confirm_steps_agent_unconfirmed(line):
    line.submit([step("publish", confirm=True)], **CHECKED)
    line.answer("confirm")
    line.run({"wave-check:1"})
    line.answer("wave-check")

    assert (line.run(), line.item("confirm").orders) == ([], ["repair:1"])


def test_a_confirm_item_says_that_the_order_ran_before_its_plan_changed(line):
    line.submit([step("publish", confirm=True)], approve="auto")
    line.answer("confirm")
    line.run()
    line.submit([step("publish", confirm=True, task="Reworded.")], agreed=True, approve="auto")

    assert "It already ran, and ended as done" in line.item("confirm").title


def test_doing_a_confirmed_order_by_hand_uses_up_its_yes(line):
    line.submit([step("publish", confirm=True)])
    line.answer("confirm")
    hand_in(line, "publish", {"publish.txt": "Done by hand."})

    assert (line.order("publish").confirmed, line.run()) == (False, [])


def test_wave_checks_that_cannot_start_are_tried_again_and_nothing_is_repaired(line):
    line.submit([step("a")], **CHECKED)
    line.finish(line.claim())
    line.end(line.claim(), Outcome.BROKEN, "make was not found")
    assert (line.item().recommendation, line.item().detail) == ("retry", "make was not found")

    line.answer("wave-check")

    assert (line.run(), line.item().kind) == (["wave-check:1"], "accept")


def test_a_model_without_tools_is_not_given_a_repair_of_several_files(line):
    line.submit([step("a", 2)], agents={"m": {"model": "openai:m", "tools": []}}, **CHECKED)
    line.run({"wave-check:1"})

    assert line.item("wave-check").answers == ["redo", "accept"]


@pytest.mark.parametrize("change", [{"task": "Reworded."}, {"checks": {"contains": "more"}}])
def test_the_report_and_a_change_that_would_replace_it_name_work_done_by_hand(line, change):
    line.submit([step("a", 2)])
    line.run()
    hand_in(line, "a/2", {"a/2.txt": "Mine."})

    changes = preview(prepare(write_plan(line.folder, [step("a", 2, **change)])))

    assert "That replaces work done by hand: a/2." in str(changes)
    assert "- Done by hand: `a/2`." in markdown.report(line.job)
