"""A reviewer that the plan replaces or removes. No writer runs again for that."""

import pytest

from coordination.actions.submit import NeedsConsent
from coordination.results.verify import verify_job
from coordination.rules.outcomes import Outcome
from tests.coordination.review.test_samples import judging
from tests.support.plans import step

CHANGES = {
    "another name": ("other", {}),
    "another command": ("critic", {"command": "mended"}),
    "another setting": ("critic", {"env": {"KEY": "right"}}),
    "removed": (None, {}),
}


def submit(line, kind, reader="critic", settings=None, task="Write.", **keys):
    agents = {name: {"command": name} for name in ("script", "critic", "other")}
    agents["critic"] |= settings or {}
    review = {"review": {"agent": reader}} if reader and kind == "review" else {}
    sample = {"reviewer": reader} if reader and kind == "reading" else {}
    steps = [step("a", 3, agent="script", task=task, **review)]
    line.submit(steps, agents=agents, sample=sample, approve="auto", **keys)


def write(line):
    for claim in [line.claim() for _ in range(3)]:
        line.finish(claim)


def break_reviewer(line, how):
    if how == "unreadable":
        while claim := line.claim():
            line.finish(claim, fails="No verdict")
    else:
        line.end(line.claim(), Outcome.BROKEN, "The program critic was not found")
        assert line.item("outage")


def readers(line):
    """Runs what is left, which must all be readings, and returns who did each."""
    found = []
    while claim := line.claim():
        assert claim.attempt.order.subject_id
        found.append((claim.attempt.agent.name, claim.attempt.agent.spec.command))
        line.finish(claim, judging([])(claim.attempt.order))
    return found


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("how", ["broken", "unreadable"])
@pytest.mark.parametrize("kind", ["reading", "review"])
def test_the_change_reaches_every_reading_without_a_verdict(line, kind, how, change):
    reader, settings = CHANGES[change]
    submit(line, kind)
    write(line)
    break_reviewer(line, how)

    submit(line, kind, reader, settings)

    told = line.job.events.filter(kind="job.submitted").latest("seq").data["effect"]
    assert ("Runs 3 pending readings again" if reader else "Withdraws 3 pending readings") in told
    assert readers(line) == ([(reader, settings.get("command", reader))] * 3 if reader else [])
    assert (line.state(), len(line.approved()), line.items()) == ("finished", 3, [])
    assert verify_job(line.job) == []


def test_a_review_can_be_replaced_twice(line):
    submit(line, "review")
    write(line)
    submit(line, "review", "other")
    submit(line, "review", "critic", {"command": "mended"})
    assert readers(line) == [("critic", "mended")] * 3


def test_a_running_reading_is_stopped_for_another_reader_but_not_for_a_setting(line):
    submit(line, "reading")
    write(line)
    first, second = line.claim(), line.claim()
    submit(line, "reading", settings={"slots": 2})
    assert line.finish(first, judging([])(first.attempt.order))
    submit(line, "reading", "other")
    assert not line.finish(second, judging([])(second.attempt.order))
    assert readers(line) == [("other", "other")] * 2


def test_work_that_differs_in_more_than_its_review_is_not_kept(line):
    submit(line, "review")
    write(line)
    with pytest.raises(NeedsConsent, match="3 orders will be redone"):
        submit(line, "review", "other", task="Write something else.")


def test_a_change_elsewhere_pays_for_no_reading_again(line):
    submit(line, "reading")
    write(line)
    break_reviewer(line, "unreadable")
    submit(line, "reading", slots=7)
    assert readers(line) == []
