"""An action does what was said of it, or is refused."""

import hashlib

import pytest

from coordination.actions import answers, steering
from coordination.actions.judging import judge
from coordination.cards.forecast import Forecast
from coordination.cards.scope import NoteFor
from coordination.results import markdown, reports
from coordination.results.verify import verify_job
from coordination.rules.effects import Grown
from coordination.rules.outcomes import Outcome
from tests.support.plans import step

BUDGET = {"budget": 1, "agents": {"script": {"command": "true", "max_cost": 0.3}}}


def steer(line, command, *keys, **options):
    return steering.steer_orders(line.job, [line.order(key) for key in keys], command, "owner", **options)


def foreseen(line, command, *keys):
    return steering.orders_effect(Forecast(line.job), [line.order(key) for key in keys], command)


def notes(line):
    """Of every order that can start now."""
    return {claim.attempt.order.key: claim.brief.notes for claim in iter(line.claim, None)}


def ask(line, question="What is the price?"):
    line.end(line.claim(), Outcome.ASKED, question)


@pytest.fixture
def out_of_money(line):
    line.submit([step("a", 4), step("b", 40, needs=["a/1"])], **BUDGET)
    line.run(cost=0.3)
    return line.item("budget")


def test_a_budget_item_has_the_present_figures(line, out_of_money):
    assert "1 order cannot start within it. Behind that, 40 more orders must still run." in out_of_money.title
    line.answer("accept")

    item = line.item("budget")
    assert "41 orders cannot start" in item.title
    assert item.effects["stop"].text.startswith("Cancels 41 orders (a/4, b/1, b/2 and 38 more).")
    assert line.answer("budget", "stop").effect.startswith("Cancelled 41 orders")
    assert reports.counts(line.job) == {"done": 3, "cancelled": 41}


def test_an_outage_item_has_the_present_figures(line):
    agents = {name: {"command": "true"} for name in ("up", "down")}
    steps = [step("a", agent="up"), step("b", agent="down"), step("c", 5, agent="down", needs=["a"])]
    line.submit(steps, agents=agents)
    line.finish(line.claim())
    line.end(line.claim(), Outcome.BROKEN, "No such program.")
    assert "for 1 order" in line.item("outage").advice
    line.answer("accept")

    assert "for 6 orders" in line.item("outage").advice
    assert line.item("outage").effects["stop"].extent.drops == 6


def test_an_answer_to_an_item_whose_figures_changed_is_taken_on_the_terms_that_were_read(line, out_of_money):
    line.submit([step("a", 4), step("b", 80, needs=["a/1"])], **BUDGET)
    assert line.item("budget").facts["raise"] != out_of_money.facts["raise"]

    _, foreseen = answers.preview(out_of_money.pk, "yes")
    assert answers.answer(out_of_money.pk, "yes", "owner").effect == foreseen.report

    assert f"to ${line.job.budget:.2f}." in out_of_money.advice


def test_a_stop_that_would_cancel_more_than_was_read_is_refused(line, out_of_money):
    line.submit([step("a", 4), step("b", 80, needs=["a/1"])], **BUDGET)

    with pytest.raises(answers.Outdated, match=f"Item {line.item('budget').pk} stands in its place"):
        answers.answer(out_of_money.pk, "stop", "owner")
    assert "cancelled" not in reports.counts(line.job)


def test_yes_says_how_many_start_also_after_dependents_came_back(line):
    line.submit([step("a"), step("b", 6, needs=["a"])], slots=8)
    five = [f"b/{n}" for n in range(1, 6)]
    steer(line, "cancel", *five)
    line.run()
    read = line.item()
    assert read.advice == "Approves 1 output unread. Lets 1 order of b start."
    steer(line, "retry", *five)

    with pytest.raises(answers.Outdated, match="Lets 6 orders of b start"):
        answers.answer(read.pk, "yes", "owner")
    assert line.answer("accept").effect == "Approved 1 output unread. Lets 6 orders of b start."
    assert len(line.run()) == 6


def test_a_yes_that_now_starts_fewer_is_taken(line):
    line.submit([step("a"), step("b", 6, needs=["a"])])
    line.run()
    read = line.item()
    steer(line, "cancel", "b/1")

    assert (
        answers.answer(read.pk, "yes", "owner").effect
        == "Approved 1 output unread. Lets 5 orders of b start."
    )


def test_a_yes_whose_price_has_grown_is_refused(line):
    line.submit([step("a"), step("b", 10, needs=["a"]), step("x"), step("y", 3, needs=["x"])])
    line.run(cost=0.1)
    line.answer("accept", orders=["x"])
    read = line.item()
    line.finish(line.claim(), cost=9)

    with pytest.raises(answers.Outdated, match=r"for about \$30"):
        answers.answer(read.pk, "yes", "owner")


def test_yes_counts_only_the_pilot_of_the_next_step_and_what_waits_behind_accepted_work(line):
    line.submit([step("a"), step("b", needs=["a"]), step("c", 9, pilot=2, needs=["b"])])
    line.run()
    line.answer("accept")
    line.run()
    line.answer("accept")
    steer(line, "retry", "a")
    line.run()  # the same bytes again

    assert line.item().advice == "Approves 1 output unread. Lets 2 orders of c start."
    line.answer("accept")
    assert len(line.run()) == 2


def test_an_item_that_was_put_off_stays_so_when_its_figures_change(line):
    line.submit([step("a"), step("b", 2, needs=["a"])])
    line.run()
    line.answer("accept", "later")
    steer(line, "cancel", "b/1")

    assert (line.item().state, line.item().advice) == (
        "later",
        "Approves 1 output unread. Lets 1 order of b start.",
    )
    assert verify_job(line.job) == []


def test_a_skip_names_what_it_takes_along_and_what_it_lets_start(line):
    steps = [step("a", 3), step("b", 3, needs=["a/{{ n }}"]), step("index", needs=["a"])]
    line.submit(steps, attempts=1)
    line.run({"a/1", "a/2"}, cost=1)
    line.answer("accept")
    line.answer("failure", "skip", orders=["a/1"])

    assert line.answer("failure", "skip").effect == (
        "Skipped 1 order. Skipped along with that: 1 order of b. "
        "Lets 1 order of index start, for about $1.00."
    )


def test_a_retry_is_bound_to_the_work_that_it_was_said_to_undo(line):
    line.submit([step("a"), step("b", 2, needs=["a"])])
    line.run(cost=1)
    shown = foreseen(line, "retry", "a")
    assert shown.text == "Retries 1 order (a), for about $1.00."
    line.answer("accept")
    line.run(cost=1)

    with pytest.raises(Grown, match=r"2 orders of b will be redone, for about \$2.00"):
        steer(line, "retry", "a", shown=shown.extent)
    assert line.order("a").round == 1


def test_cancelling_a_job_is_bound_to_the_orders_that_it_was_said_to_end(line):
    shown = steering.job_effect(line.submit([step("a", 2)]), "cancel")
    line.submit([step("a", 9)])

    with pytest.raises(Grown, match="9 unfinished orders"):
        steering.steer_job(line.job, "cancel", "owner", shown.extent)


def test_a_reply_is_taken_although_more_orders_have_asked_meanwhile(line):
    line.submit([step("a", 9)])
    ask(line)
    read = line.item()
    assert "Any order that asks the same later gets it too." in read.advice
    for _ in range(4):
        ask(line)

    with pytest.raises(answers.Outdated):
        answers.answer(read.pk, "skip", "owner")
    assert answers.answer(read.pk, "yes", "owner", "Ten.").orders.count() == 5
    with pytest.raises(answers.Outdated, match="already answered"):
        answers.answer(read.pk, "yes", "owner", "Eleven.")


def test_a_reply_for_ticked_orders_is_theirs_alone(line):
    line.submit([step("a", 3)])
    first, second, third = iter(line.claim, None)
    for claim in (first, second):
        line.end(claim, Outcome.ASKED, "What is the price?")
    line.answer("question", note="Ten.", orders=["a/1"])
    line.end(third, Outcome.ASKED, "What is the price?")

    assert (line.item().orders, list(notes(line))) == (["a/2", "a/3"], ["a/1"])


@pytest.mark.parametrize(("note_for", "readers"), [(None, 1), (NoteFor.ORDERS, 1), (NoteFor.STEP, 4)])
@pytest.mark.parametrize("way", ["ticked", "defect"])
def test_the_person_chooses_who_gets_a_note_on_a_pilot(line, way, note_for, readers):
    line.submit([step("a", 4, pilot=2)], slots=8)
    line.run()
    item, options = line.item(), {"note_for": note_for} if note_for else {}
    if way == "ticked":
        decision = answers.answer(item.pk, "redo", "owner", "Shorter.", item.orders[:1], **options)
    else:
        decision = judge(item.batch.samples.first().attempt_id, "defect", "owner", "Shorter.", **options)
    assert f"Your note goes to {'1 order.' if readers == 1 else '3 orders, and stays'}" in answers.report(
        decision
    )

    redo = line.claim()
    line.finish(redo)
    line.submit([step("a", 5, pilot=2)], slots=8)
    line.run()
    line.answer("pilot", "accept")
    rest = notes(line)
    assert redo.brief.notes == ["Shorter."]
    assert rest
    assert all(told == ["Shorter."] * (note_for == NoteFor.STEP) for told in rest.values())


def test_a_note_sent_with_later_is_said_to_reach_nobody(line):
    line.submit([step("a")])
    line.run()

    assert "no agent gets it yet" in answers.report(line.answer("accept", "later", "Too long?"))


def test_what_is_sent_back_in_a_paused_job_is_said_to_wait(line):
    line.submit([step("a")])
    line.run()
    steering.steer_job(line.job, "pause", "ada")

    assert answers.report(line.answer("accept", "redo", "Shorter.")).endswith("The job stays paused.")


def test_a_confirm_item_has_every_task_with_the_approved_files(line):
    mail = step("mail", 3, needs=["draft/{{ n }}"], confirm=True, task="Send draft {{ n }}.")
    line.submit([step("draft", 3), mail, step("log", needs=["draft"], confirm=True)])
    line.run()
    line.answer("accept")

    mails, log = (reports.item(item)["tasks"] for item in line.items("confirm"))
    assert mails == [
        {"id": f"mail/{n}", "task": f"Send draft {n}.", "files": [f"draft/{n}.txt"]} for n in (1, 2, 3)
    ]
    assert log[0]["files"] == ["draft/1.txt", "draft/2.txt", "draft/3.txt"]


def test_a_redone_batch_gets_a_fresh_draw_that_can_be_recomputed(line):
    line.submit([step("a", 30)], sample={"seed": "s"})
    line.run()
    (first,) = reports.cards(line.job)["cards"][0]["samples"]
    line.answer("accept", "redo")
    line.run()

    (second,) = reports.cards(line.job)["cards"][0]["samples"]
    ranked = sorted(line.statuses(), key=lambda key: hashlib.sha256(f"s-2:{key}".encode()).hexdigest())
    assert (first["seed"], second["seed"], second["orders"]) == ("s", "s-2", ranked[:3])
    assert (second["orders"] != first["orders"], verify_job(line.job)) == (True, [])


def test_outputs_that_were_sent_back_return_under_their_names_as_one_item(line):
    line.submit([step("a", 30)])
    line.run()
    samples = sorted(line.item().batch.samples.all()[:2], key=lambda sample: sample.attempt.order.position)
    for sample in samples:
        judge(sample.attempt_id, "defect", "owner", "Wrong.")
        line.run()

    (redone,) = (item for item in line.items() if item.count != 28)
    names = f"{samples[0].key}, {samples[1].key}"
    assert redone.title == f"2 outputs are done after a redo ({names}), with no checks set."

    answers.answer(redone.pk, "accept", "owner")
    assert set(line.job.orders.filter(approved=True).values_list("key", flat=True)) == set(redone.orders)
    assert verify_job(line.job) == []


def test_a_waiting_order_names_what_it_waits_for(line):
    steps = [
        step("a", 2),
        step("one", needs=["a/1"]),
        step("all", needs=["a"]),
        step("w", 2, writes=["log.txt"]),
        step("p", 2, pilot=1),
        step("mail", confirm=True),
    ]
    steering.steer_job(line.submit(steps), "pause", "owner")
    (held,) = line.job.orders.filter(step__name="p", pilot=False)

    keys = ["a/1", "one", "all", "w/2", held.key, "mail"]
    assert [reports.order(line.order(key))["waits_for"] for key in keys] == [
        ["the job to be resumed"],
        ["a/1 to be approved (it is ready)"],
        ["2 orders of a to be approved"],
        ["w/1, which writes the same files first and is ready"],
        ["the pilot of p to be accepted"],
        ["a person to confirm it"],
    ]


@pytest.mark.parametrize(
    ("checks", "title"),
    [([], "2 outputs are done"), ([{"absent": "TODO"}], "2 outputs passed their checks (forbidden text)")],
)
def test_an_open_item_says_that_new_wave_checks_have_not_run(line, checks, title):
    steps = [step("a", 2, checks=checks)]
    line.submit(steps)
    line.run()

    line.submit(steps, wave_checks=[{"run": "true"}])

    assert line.item().title == f"{title}, but the wave checks have not run on the current result."
    line.run()
    assert line.item().title.endswith("the wave checks).")


def test_the_report_counts_an_approval_as_it_was_given(line):
    line.submit([step("a", 3)])
    line.run()
    line.answer("accept")
    steer(line, "retry", "a/2")

    last = markdown.report(line.job).splitlines()[-1]

    assert "approved 3 outputs of wave 1" in last
    assert last.endswith("That approval has since lapsed for 1 of them.")


def test_the_advice_to_write_a_note_is_not_repeated_once_the_retry_is_done(line):
    line.submit([step("a")], attempts=2)
    while claim := line.claim():
        line.finish(claim, {}, "Wrong.")

    _, effect = answers.preview(line.item().pk, "retry")

    assert effect.text.endswith("so say in a note what to do differently.")
    assert effect.report == "Retried 1 order with the reason in the brief."
