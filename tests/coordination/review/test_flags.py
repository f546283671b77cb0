import json

import pytest

from coordination.actions import flags as actions
from coordination.actions.screen import catch_up
from coordination.errors import Refused
from coordination.models import Summary
from coordination.queries import flags, summaries
from coordination.results.verify import verify_job
from tests.support.plans import step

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
    return flags.groups(flags.asked_about(line.item("accept")))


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
    assert keys(summaries.containing(job.orders.all(), sought)) == ["a/2"]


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

    decision = actions.mark_fine(job, groups(line)[0].attempt_ids, "ann")
    assert "Lets 1 order of b start" in decision.effect
    assert line.run() == ["b"]
    catch_up(job)
    assert line.state() == "finished"
    assert verify_job(line.job) == []
