import json

import pytest

from coordination.actions import flags as actions
from coordination.actions.screen import catch_up
from coordination.errors import Refused
from coordination.maintenance.deleting import delete
from coordination.models import Blob, Summary
from coordination.queries import cases, flags, summaries
from coordination.results.verify import verify_job
from coordination.review import summaries as making
from coordination.review.tallies import Tally
from coordination.rules.files import digest
from coordination.rules.sampling import ranking
from tests.support.plans import step
from workers.screening import Screener

REFUSAL = "I'm sorry, but I can't help with that request."


def writing(texts):
    """Each order writes a line of its own, unless `texts` has another for its id."""
    return lambda order: {order.cell.literals[0]: texts.get(order.key, f"The page for {order.key}.")}


def run(line, texts, count=4, **keys):
    job = line.submit([step("a", count), step("b", needs=["a"])], **keys)
    line.run(files=writing(texts))
    catch_up(job)
    return job


def keys(orders):
    return sorted(orders.values_list("key", flat=True))


def groups(line):
    return flags.groups(line.item("accept"))


@pytest.mark.parametrize(
    ("written", "sought"),
    [
        ("Die STRASSE nach Köln", "straße NACH KÖLN"),
        ("Ko\u0308ln", "köln"),
        ("ΟΔΟΣ", "οδος"),
        ("over two\r\n  lines", "two lines"),
        (json.dumps({"city": 'Köln "Süd"'}), 'köln "süd"'),
        ("100% of a_b", "0% of a_"),
        ("word " * 220_000 + "the end", "THE END"),
    ],
    ids=lambda text: text[:20],
)
def test_search_finds_text_however_it_is_spelt(line, written, sought):
    job = run(line, {"a/2": written, "a/3": "100 of aXb"})
    assert keys(job.orders.filter(summaries.mentions(job.orders.all(), sought))) == ["a/2"]


def test_fine_is_for_the_output_that_was_shown_and_outlives_the_cache(line):
    job = run(line, {"a/2": REFUSAL})
    [group] = groups(line)
    assert (group.kind, group.keys) == ("refusal", ["a/2"])

    assert actions.mark_fine(job, group.attempt_ids, "ann").effect == "Marked 1 output as fine (a/2)."
    Summary.objects.all().delete()
    catch_up(job)
    assert groups(line) == []
    with pytest.raises(Refused, match="None of these"):
        actions.mark_fine(job, group.attempt_ids, "ann")

    line.answer("accept")
    actions.redo(job, group.attempt_ids, "ann", "Do the work.")
    claim = line.claim()
    assert "Do the work." in claim.brief.text
    line.finish(claim, {"a/2.txt": REFUSAL})
    catch_up(job)
    assert keys(summaries.flagged(job.orders.all(), "refusal")) == ["a/2"]
    for action in (actions.mark_fine, actions.redo):
        with pytest.raises(Refused, match="1 of these outputs was sent back or replaced"):
            action(job, group.attempt_ids, "ann")


def test_approve_unflagged_waits_for_screening_and_asks_about_the_flagged(line):
    job = line.submit([step("a", 4), step("b", needs=["a"])], approve="unflagged")
    line.run(files=writing({"a/2": REFUSAL}))
    assert (line.approved(), line.state()) == ([], "running")

    catch_up(job)
    assert (line.approved(), line.item().orders, line.state()) == (["a/1", "a/3", "a/4"], ["a/2"], "waiting")
    assert job.decisions.get().effect == "Approved 3 of 4 outputs, and left the flagged to a person."

    decision = actions.mark_fine(job, groups(line)[0].attempt_ids, "ann")
    assert "Lets 1 order of b start" in decision.effect
    assert line.run() == ["b"]
    catch_up(job)
    assert line.state() == "finished"
    assert verify_job(line.job) == []


def test_a_case_holds_the_inputs_as_the_attempt_saw_them(line):
    steps = [step("a", writes=["in.txt"]), step("b", needs=["a"], reads=["in.txt", "logo.png"])]
    job = line.submit(steps, {"in.txt": "first", "b.txt": "old", "logo.png": b"\0"}, approve="auto")
    line.run(files=writing({"a": "second", "b": "\ufeffnew"}))
    [case] = cases.cases_of(job, [line.order("b").latest])
    assert (case.inputs, case.outputs) == ({"in.txt": "second", "b.txt": "old"}, {"b.txt": "new"})


def test_groups_beyond_the_fifth_are_folded_and_no_output_is_hidden(line):
    run(line, {}, count=8)
    kinds = ["empty", "loop", "chat", "refusal", "duplicate", "language", "empty"]
    for number, kind in enumerate(kinds, 1):
        flag = {"kind": kind, "why": "Because.", "severity": number}
        Summary.objects.filter(attempt__order__key=f"a/{number}").update(flags=[flag], severity=number)
    assert [(group.kind, group.keys) for group in groups(line)] == [
        ("empty", ["a/7", "a/1"]),
        ("language", ["a/6"]),
        ("duplicate", ["a/5"]),
        ("refusal", ["a/4"]),
        ("other", ["a/3", "a/2"]),
    ]


def test_a_worker_screens_a_running_step_seldom_and_a_settled_one_at_once(line, monkeypatch):
    sizes, screen = [], making.screen
    monkeypatch.setattr(making, "screen", lambda measures: sizes.append(len(measures)) or screen(measures))
    job, screener = line.submit([step("a", 20)]), Screener(None)
    while claim := line.claim():
        line.finish(claim)
        screener.screen_outputs()
    assert sizes[-1] == 20
    assert sum(sizes) <= 3 * 20
    assert summaries.coverage(job.orders.all()) == summaries.Coverage(20, 20, 20)


def test_the_slower_of_two_processes_stores_nothing(line):
    job = line.submit([step("a", 3)])
    line.run(files=writing({"a/3": REFUSAL}))
    ids = list(job.attempts.order_by("pk").values_list("pk", flat=True))
    making.summarise(job, ids[:2])
    slower = making.screen_step(job.steps.get())
    catch_up(job)
    making.summarise(job, ids)
    assert not making.store_flags(slower)
    assert summaries.coverage(job.orders.all()).complete
    assert keys(summaries.flagged(job.orders.all())) == ["a/3"]


def test_summaries_of_another_version_are_made_again_and_go_with_their_job(line):
    job = run(line, {"a/2": REFUSAL, "a/3": REFUSAL + " Sorry."})
    actions.mark_fine(job, [line.order("a/3").latest_id], "ann")
    Summary.objects.update(version=0, start="stale")
    assert not catch_up(job, seconds=0)
    assert catch_up(job, seconds=0)
    assert (Summary.objects.count(), Summary.objects.filter(start="stale").count()) == (4, 0)
    assert keys(summaries.flagged(job.orders.all())) == ["a/2"]
    delete(job)
    assert not Summary.objects.exists()


def test_an_output_that_cannot_be_read_is_left_to_a_person(line):
    job = line.submit([step("a", 3)], approve="unflagged")
    line.run(files=writing({"a/2": "lost"}))
    Blob.objects.filter(pk=digest(b"lost")).delete()
    catch_up(job)
    assert line.approved() == ["a/1", "a/3"]
    assert [(group.kind, group.keys) for group in groups(line)] == [("unmeasured", ["a/2"])]


def test_approve_unflagged_keeps_the_conditions_of_auto_and_takes_a_redone_output(line):
    job = line.submit([step("a", 4, pilot=1)], approve="unflagged", wave_checks=[{"run": "true"}])
    bad = {"a/2": REFUSAL}

    def work():
        line.run(files=lambda order: writing(bad)(order) if order.key.startswith("a/") else {})
        catch_up(job)

    work()
    assert (line.approved(), line.state()) == ([], "waiting")
    line.answer("pilot")
    work()
    assert line.approved() == ["a/1", "a/3", "a/4"]
    actions.redo(job, groups(line)[0].attempt_ids, "ann", bad.pop("a/2"))
    work()
    assert line.state() == "finished"
    assert verify_job(line.job) == []


def test_verify_sees_a_mark_of_fine_that_was_moved(line):
    job = run(line, {"a/2": REFUSAL})
    decision = actions.mark_fine(job, groups(line)[0].attempt_ids, "ann")
    job.attempts.update(marked_fine=None)
    job.attempts.filter(order__key="a/3").update(marked_fine=decision)

    assert [fault.partition(" is ")[0] for fault in verify_job(line.job)] == [
        f"Attempt 1 of {key} was changed: marked_fine" for key in ("a/2", "a/3")
    ]


def test_a_sampled_output_that_goes_with_its_flags_group_leaves_the_bound(line):
    ranked = ranking("s", [f"a/{n}" for n in range(1, 41)])
    job = run(line, dict.fromkeys([ranked[0], *ranked[-2:]], REFUSAL), count=40, sample={"seed": "s"})
    actions.redo(job, groups(line)[0].attempt_ids, "ann")

    tally = Tally.of(line.item("accept").batch)
    assert (tally.rest, tally.person.defects, len(tally.person.ranked)) == (37, 0, 2)
