"""Changed checks, flags, a pilot and a tolerance in one job."""

from coordination.actions import flags as actions
from coordination.actions.screen import catch_up
from coordination.results.verify import verify_job
from coordination.rules.sampling import ranking
from tests.coordination.review.test_changed_checks import AGENTS
from tests.coordination.review.test_flags import REFUSAL, groups, writing
from tests.coordination.review.test_samples import judging as reviewer_finds
from tests.support.plans import step

NOT_SORRY = {"absent": ["sorry"]}


def work(line, texts):
    ran = line.run(files=lambda order: (reviewer_finds([]) if order.subject_id else writing(texts))(order))
    catch_up(line.job)
    return [key for key in ran if ":" not in key]


def test_a_check_for_flagged_outputs_under_a_tolerance_redoes_those_alone(line):
    def plan(*checks):
        sample = {"seed": "s", "tolerance": 0.4, "reviewer": "critic"}
        steps = [step("a", 10, agent="script", checks=list(checks))]
        line.submit(steps, agreed=True, agents=AGENTS, approve="unflagged", sample=sample)

    first, *_, last = ranking("s", [f"a/{n}" for n in range(1, 11)])
    plan()
    work(line, {first: REFUSAL, last: REFUSAL.replace("sorry", "afraid").replace("I'm", "Sorry, I'm")})
    assert len(line.approved()) == 8

    plan(NOT_SORRY)
    assert work(line, {}) == [first]
    actions.mark_fine(line.job, groups(line)[0].attempt_ids, "ann")
    assert (line.state(), len(line.approved()), verify_job(line.job)) == ("finished", 10, [])


def test_a_check_that_fails_a_pilots_output_holds_the_rest(line):
    line.submit([step("a", 4, pilot=2)], approve="unflagged")
    work(line, {"a/1": REFUSAL})
    pilot = line.item("pilot").orders

    line.submit([step("a", 4, pilot=2, checks=[NOT_SORRY])], agreed=True, approve="unflagged")
    assert (work(line, {}), line.item("pilot").orders, verify_job(line.job)) == (["a/1"], pilot, [])
