"""A change to an order's checks or review is tried on its stored output. Only what fails is paid again."""

import pytest

from coordination.actions import judging, steering
from coordination.actions.submit import NeedsConsent, preview, submit
from coordination.db import store
from coordination.errors import Refused
from coordination.models import Attempt, Sample
from coordination.results.ledger.writing import write_ledger
from coordination.results.verify import verify_folder, verify_job
from coordination.rules.effects import Grown
from tests.coordination.review.test_samples import judging as reading
from tests.support.plans import step, write_plan
from workers.validate_plan import prepare

NOT_TWO = {"absent": ["a/2"]}  # each output holds its order's id
NOT_NINE = {"absent": ["a/9"]}
AGENTS = {name: {"command": name} for name in ("script", "critic")}


def steps(*checks, **keys):
    each = step("b", 3, needs=["a/{{ n }}"], agent="script")
    return [step("a", 3, checks=list(checks), agent="script", **keys), each]


def change(line, *checks, files=None, agreed=False, keep=(), **keys):
    line.submit(steps(*checks, **keys), files, agreed, keep, agents=AGENTS)


def mended(order):
    return dict.fromkeys(order.cell.literals, "Mended.")


@pytest.fixture
def line(line):
    yield line
    assert verify_job(line.job) == []


@pytest.fixture
def done(line):
    change(line)
    for _ in range(2):
        line.run(cost=0.05)
        line.answer("accept")
    return line


def test_only_what_fails_is_redone_and_what_stands_on_it(done, tmp_path):
    with pytest.raises(NeedsConsent, match=r"2 still pass; 1 fails; redo it for \$0.05.") as asked:
        change(done, NOT_TWO)
    assert (asked.value.revision.redone, asked.value.revision.downstream) == ({"its checks": ["a/2"]}, 1)
    assert len(done.approved()) == 6

    change(done, NOT_TWO, agreed=True)

    assert done.approved() == ["a/1", "a/3", "b/1", "b/3"]
    claim = done.claim()
    assert "must not contain" in claim.brief.reason
    assert (claim.brief.checks, store.output(claim.brief.draft).changes[0].path) == ([NOT_TWO], "a/2.txt")
    done.finish(claim, mended(claim.attempt.order))
    done.answer("accept")
    assert done.run() == ["b/2"]
    write_ledger(done.job, tmp_path / "ledger")
    assert verify_folder(tmp_path / "ledger") == []


def test_what_passes_needs_no_consent_and_no_budget(done):
    steering.set_limits(done.job, "owner", budget=0.01)
    for checks in ([NOT_NINE], [NOT_NINE, {"words": {"max": 5}}], [], []):
        change(done, *checks)
        assert (done.run(), len(done.approved()), done.state()) == ([], 6, "finished")
        assert done.order("a/1").checks == checks


def test_a_batch_keeps_its_outputs_and_its_verdicts(line):
    change(line)
    line.run()
    item, sample = line.item(), Sample.objects.first()
    judging.judge(sample.attempt_id, "fine", "owner")

    change(line, NOT_NINE)

    assert (line.item().batch, line.item().orders) == (item.batch, item.orders)
    assert Sample.objects.get(pk=sample.pk).verdict == "fine"


def test_undoing_the_change_brings_the_approved_output_back_even_while_it_is_being_redone(done):
    change(done, NOT_TWO, agreed=True)
    redo = done.claim()

    change(done)

    assert not done.finish(redo)
    assert (done.run(), len(done.approved())) == ([], 6)


def test_a_changed_script_is_run_and_one_that_cannot_start_changes_nothing(done):
    script = {"run": 'sh check.sh "$WAVECARD_OUTPUT"'}
    change(done, script, files={"check.sh": 'test -s "$1"'})
    with pytest.raises(NeedsConsent, match=r"1 fails(.|\n)*a/3: .* said: a/3"):
        change(done, script, files={"check.sh": '! grep 3 "$1"'})
    with pytest.raises(Refused, match="could not start `no-such-program`"):
        change(done, {"run": "no-such-program"}, agreed=True)
    assert len(done.approved()) == 6


def test_a_new_check_does_not_run_the_old_commands_again(line):
    change(line, {"run": "false"})
    line.run()
    change(line, {"run": "false"}, NOT_NINE)
    assert line.run() == []


@pytest.mark.parametrize("named", [{}, {"input": "other.md"}])
def test_a_check_gets_the_input_that_it_compares_with(line, named):
    files = {"in.md": "One two three four.", "other.md": "Five six seven eight."}
    line.submit([step("a", reads=["in.md"])], files)
    line.run(files=lambda order: {"a.txt": "Un."})
    with pytest.raises(NeedsConsent, match="0 still pass; 1 fails"):
        line.submit([step("a", reads=["in.md"], checks=[{"length_ratio": {"min": 0.5}, **named}])])
    line.submit([step("a", reads=["in.md"], checks=[{"length_ratio": {"max": 2}, **named}])])


def test_an_edit_to_the_input_of_a_check_is_not_called_a_changed_check(line):
    plan = [step("a", reads=["in.md"], checks=[{"length_ratio": {"max": 2}, "input": "in.md"}])]
    line.submit(plan, {"in.md": "One two."})
    line.run()
    with pytest.raises(NeedsConsent) as asked:
        line.submit(plan, {"in.md": "One two three."})
    assert asked.value.revision.redone == {"its input files": ["a"]}


@pytest.mark.parametrize("other", [{"task": "Other."}, {"context": "relay"}, {"allow_unchanged": True}])
def test_a_change_to_the_work_itself_is_still_redone(done, other):
    with pytest.raises(NeedsConsent, match="6 orders will be redone"):
        change(done, NOT_NINE, **other)


@pytest.mark.parametrize("other", [{}, {"task": "Other."}])
def test_keep_checks_nothing_and_a_later_redo_has_the_new_checks(done, other):
    change(done, NOT_TWO, keep=["a", "b"], **other)
    change(done, NOT_TWO, NOT_NINE, **other)
    assert (done.run(), len(done.approved())) == ([], 6)

    steering.steer_orders(done.job, [done.order("a/2")], "retry", "owner")
    assert done.claim().brief.checks == [NOT_TWO, NOT_NINE]


def test_a_stuck_draft_that_passes_the_loosened_check_is_taken_up_and_a_waived_one_is_left(line):
    change(line, {"absent": ["a/"]}, attempts=1)
    line.run(failing=["a/1", "a/2", "a/3"])
    line.answer("failure", "waive", orders=["a/3"])

    change(line, {"absent": ["a/2", "a/3"]}, attempts=1, agreed=True)

    assert [line.statuses()[f"a/{n}"] for n in (1, 2, 3)] == ["done", "ready", "waived"]


def test_a_draft_that_wrote_outside_its_cell_is_not_taken_up(line):
    line.submit([step("a", checks=[NOT_NINE], attempts=1)])
    line.run(failing={"a": "Wrote outside its cell"})
    line.submit([step("a", attempts=1)])
    assert line.statuses() == {"a": "stuck"}


def test_running_attempts_go_on_and_the_workers_check_them_without_a_budget(line, work):
    named = {"run": 'test "$WAVECARD_ORDER" != a/2 && test -s "$WAVECARD_OUTPUT"'}
    change(line)
    claims = [line.claim() for _ in range(3)]
    change(line, named)
    assert all(line.finish(claim, cost=1) for claim in claims)
    assert line.items() == []
    steering.set_limits(line.job, "owner", budget=1)

    work()

    assert [line.statuses()[f"a/{n}"] for n in (1, 2, 3)] == ["done", "ready", "done"]
    assert (line.job.spent, line.order("a/2").round) == (3, 2)


def test_a_second_change_takes_over_what_the_first_left_to_the_workers(line):
    line.submit([step("a", 2)])
    claims = [line.claim(), line.claim()]
    line.submit([step("a", 2, checks=[NOT_TWO])])
    for claim in claims:
        line.finish(claim)

    line.submit([step("a", 2, checks=[NOT_TWO, NOT_NINE])], agreed=True)

    assert line.run(files=mended) == ["a/2"]


def test_the_submit_is_bound_to_the_failures_that_were_shown(line):
    change(line)
    line.finish(line.claim())
    submission = prepare(write_plan(line.folder, steps(NOT_TWO), agents=AGENTS))
    shown = preview(submission).effect.extent
    line.run()
    with pytest.raises(Grown):
        submit(submission, "owner", agreed=True, shown=shown)


def test_writers_after_one_that_fails_are_counted_and_those_before_it_stay(line):
    def plan(*checks):
        return [step("a", 3, writes=["log.txt"], checks=list(checks))]

    line.submit(plan())
    line.run()
    with pytest.raises(NeedsConsent, match="1 of those kept"):
        line.submit(plan({"matches": r"a/[13]\n\Z"}))
    line.submit(plan({"matches": r"a/[13]\n\Z"}), agreed=True)
    assert line.run(files=lambda order: {"log.txt": f"{order.key} again"}) == ["a/2", "a/3"]


def test_a_fan_out_is_checked_too(line):
    def plan(*checks):
        each = {"f": {"files": "a/*.txt", "from": "a"}}
        return [step("a", 3), step("b", each=each, writes=["b/{{ f }}"], checks=list(checks))]

    line.submit(plan(), approve="auto")
    line.run()
    with pytest.raises(NeedsConsent, match="2 still pass; 1 fails"):
        line.submit(plan(NOT_TWO), approve="auto")
    line.submit(plan(NOT_TWO), approve="auto", agreed=True)
    assert line.run(files=mended) == ["b/a/2.txt"]


def test_the_commands_of_a_confirm_step_are_not_run(line):
    line.submit([step("a", confirm=True)])
    line.answer("confirm")
    line.run()
    line.submit([step("a", confirm=True, checks=[{"run": "false"}])], agreed=True)

    assert "Runs no command on 1 output" in line.job.events.filter(kind="job.submitted").last().data["effect"]
    assert (line.run(), line.statuses()) == ([], {"a": "done"})


def test_a_new_review_is_priced_and_only_its_objections_are_redone(done):
    change(done, review={"agent": "critic"}, agreed=True)
    assert len(done.run(cost=0.02, files=reading([]))) == 3
    assert len(done.approved()) == 6
    stricter = {"agent": "critic", "ask": "Be strict."}
    with pytest.raises(NeedsConsent, match=r"reads 3 stored outputs, for about \$0.06"):
        change(done, review=stricter)

    change(done, review=stricter, agreed=True)
    for claim in [done.claim() for _ in range(3)]:
        done.finish(claim, reading(["a/2"])(claim.attempt.order))

    assert done.approved() == ["a/1", "a/3", "b/1", "b/3"]
    assert "critic objected" in done.claim().brief.reason


def test_a_new_review_that_gives_no_verdict_is_no_pass(done):
    change(done, review={"agent": "critic"}, agreed=True)
    done.run(failing=["review:a/2"], files=reading([]))
    assert (done.statuses()["a/2"], done.item("failure").orders) == ("stuck", ["a/2"])


def test_verify_sees_checks_and_outcomes_that_were_put_back(done):
    change(done, NOT_TWO, agreed=True)
    order, failed = done.job.orders.filter(key="a/1"), Attempt.objects.filter(order__key="a/2")
    order.update(checks=[])
    failed.update(outcome="done")
    assert [fault.partition(" was changed")[0] for fault in verify_job(done.job)] == [
        "The order a/1",
        "Attempt 1 of a/2",
    ]
    order.update(checks=[NOT_TWO])
    failed.update(outcome="failed")
