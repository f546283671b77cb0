"""Testing a step's checks with damaged copies of its outputs."""

import json
from decimal import Decimal

import pytest

from coordination.actions.check_tests import effect_of
from coordination.db import store
from coordination.errors import Refused
from coordination.models import CheckTest, Sample
from coordination.results import reports
from coordination.results.verify import verify_job
from coordination.rules.effects import Extent
from tests.support.plans import step
from workers import check_tests

TOPICS = ["printers", "holidays", "invoices", "parking"]
PAGES = {
    f"docs/{topic}.md": f"# All about {topic}\n\nWhoever has a question on {topic} should first read "
    f"this page, and only then write to us.\n\n"
    f"More is at https://example.org/{topic} for those who want it.\n"
    for topic in TOPICS
}
TRANSLATE = {
    "id": "translate",
    "each": {"page": {"files": "docs/*.md"}},
    "reads": ["{{ page }}", "glossary.md"],
    "writes": "de/{{ page }}",
}
REVIEWED = {"agents": {"script": {"command": "true"}, "critic": {"command": "true"}}}
REVIEW = {"agent": "script", "review": {"agent": "critic"}}
ALL = ["half", "swapped", "unchanged", "refusal"]


def german(order):
    topic = order.variables["page"][5:-3]
    text = (
        f"# Alles zu {topic}\n\nWer eine Frage zu {topic} hat, sollte zuerst diese Seite lesen und uns erst "
        f"danach schreiben.\n\nMehr steht auf https://example.org/{topic} bereit. ENDE\n"
    )
    return {order.cell.literals[0]: text}


def verdict(word):
    return {"wavecard-verdict.json": json.dumps({"note": "", "verdict": word})}


def translated(line, files=german, plan=(), **keys):
    line.submit([TRANSLATE | keys], PAGES | {"glossary.md": "Rule 77: be brief."}, agreed=True, **dict(plan))
    line.run(cost=0.25, files=lambda order: verdict("fine") if order.subject_id else files(order))
    return line.job.steps.get(name="translate")


def shown(line, kind="accept"):
    check_tests.try_due()
    return reports.item(line.item(kind))["check_tests"]


def through(test):
    return [each["kind"] for each in test["damage"] if not each["stopped_by"]]


def test_one_offer_stops_all_that_gets_through_and_the_plan_accepts_it(line):
    translated(line)
    events = line.job.seq

    [test] = shown(line)

    assert test["text"] == (
        "Your checks would let through: a page cut in half, another order's output, "
        "the input unchanged, a refusal."
    )
    [offer] = test["offers"]
    assert offer["stops"] == ALL
    assert offer["check"] == {
        "avoids": ["refusal", "copy"],
        "length_ratio": {"min": 0.69},
        "keeps": ["links"],
        "input": "{{ page }}",
    }
    assert line.job.seq == events

    translated(line, checks=offer["check"])
    [test] = shown(line)
    assert (test["text"], test["offers"]) == ("Your checks stopped every damaged copy.", [])
    assert CheckTest.objects.count() == 1


def test_a_real_fault_does_not_keep_the_check_that_stops_it_from_being_offered(line):
    refused = {"de/docs/parking.md": "I'm sorry, but I cannot translate this page."}
    translated(line, lambda order: refused if "parking" in order.key else german(order))

    assert shown(line)[0]["offers"][0]["stops"] == ALL


def test_no_check_is_offered_that_a_real_output_fails(line):
    def without_link(order):
        return {path: text.replace("https://", "") for path, text in german(order).items()}

    translated(line, without_link)

    assert [offer["stops"] for offer in shown(line)[0]["offers"]] == [["half", "unchanged", "refusal"]]


def test_rows_get_no_damage_that_makes_no_sense_and_a_check_on_their_own_value(line):
    rows = "name,text\nAda,Likes the new printer\nGrace,Wants a parking space\n"
    each = {"each": {"row": {"rows": "rows.csv"}}}
    steps = [step(name, writes=name + "/{{ row._key }}.json", **each) for name in ("same", "named")]
    line.submit(steps, {"rows.csv": rows})

    def answer(order):
        fields = {"ok": True} if order.step.name == "same" else {"who": order.variables["row"]["name"]}
        return {order.cell.literals[0]: json.dumps(fields)}

    line.run(files=answer)
    same, named = shown(line)

    assert same["text"] == "Your checks of same would let through: an output cut in half, a refusal."
    assert through(named) == ["half", "swapped", "refusal"]
    assert [offer["check"] for offer in named["offers"]] == [
        {"schema": {"type": "object", "required": ["who"]}},
        {"contains": ["{{ row.name }}"]},
    ]


def test_an_edit_can_be_emptied_and_leaving_it_alone_is_no_damage_where_that_is_allowed(line):
    line.submit([step("edit", allow_unchanged=True)], {"edit.txt": "Some words to begin with.\n"})
    line.run()

    assert [each["kind"] for each in shown(line)[0]["damage"]] == ["empty", "half", "refusal"]
    assert through(shown(line)[0]) == ["empty", "half", "refusal"]


def test_only_a_pilot_or_a_first_batch_is_tested(line):
    translated(line, pilot=2)
    assert through(shown(line, "pilot")[0]) == ALL

    line.answer("pilot")
    line.run(files=german)

    assert shown(line) == []


@pytest.mark.slow
def test_commands_run_only_when_asked(line):
    own = translated(line, checks={"run": 'grep -q ENDE "$WAVECARD_OUTPUT"'})
    [test] = shown(line)
    assert through(test) == ALL
    assert test["text"].startswith("Your built-in checks let through: ")
    assert test["text"].endswith("Not tried: the commands.")

    result, _ = check_tests.try_the_rest(own, "owner")

    assert result.sentence() == "Your checks would let through: another order's output."
    assert [offer["stops"] for offer in shown(line)[0]["offers"]] == [["swapped"]]
    with pytest.raises(Refused, match="no command or reviewer left"):
        check_tests.try_the_rest(own, "owner")


@pytest.mark.slow
def test_a_command_that_cannot_pass_here_is_not_taken_to_stop_everything(line):
    own = translated(line, checks={"run": "test -e /only/on/the/worker"})

    with pytest.raises(Refused, match="fail a real output on this machine"):
        check_tests.try_the_rest(own, "owner")
    assert shown(line)[0]["untried"] == ["the commands"]


def test_the_commands_of_a_confirm_step_are_never_run(line, tmp_path):
    line.submit([step("send", confirm=True, checks={"run": "false"})])
    line.answer("confirm")
    line.run()

    with pytest.raises(Refused, match="acts on the outside world"):
        check_tests.try_the_rest(line.job.steps.get(), "owner")
    assert shown(line)[0]["untried"] == ["the commands"]


def test_a_reviewer_reads_at_the_price_shown_and_its_verdicts_touch_no_output(line):
    own = translated(line, plan=REVIEWED, **REVIEW)
    item, statuses, spent = line.item(), line.statuses(), line.job.spent
    effect = effect_of(check_tests.try_built_in(own))
    assert effect.text == "Gives critic 4 damaged copies to read, for about $1.00."
    with pytest.raises(Refused, match="more than was shown"):
        check_tests.try_the_rest(own, "owner", Extent(starts=4, cost=0.1))
    assert line.claim() is None

    result, _ = check_tests.try_the_rest(own, "owner", effect.extent)
    assert result.sentence().endswith("The reviewer is reading them.")
    with pytest.raises(Refused, match="no command or reviewer left"):
        check_tests.try_the_rest(own, "owner", effect.extent)

    def read(reading):
        text = store.read(store.tree(line.job, reading.bases)[reading.reads[-1]].digest).decode()
        return verdict("fine" if "Alles" in text else "defect")

    assert len(line.run(cost=0.25, files=read)) == 4
    assert (
        shown(line)[0]["text"] == "Your checks would let through: a page cut in half, another order's output."
    )
    assert (line.item(), line.statuses(), line.job.spent) == (item, statuses, spent + Decimal(1))
    assert not Sample.objects.exclude(model_verdict="").exists()
    line.answer("accept")
    assert line.state() == "finished"
    assert verify_job(line.job) == []


def test_a_reading_without_a_verdict_counts_as_untried_and_can_be_asked_for_again(line):
    own = translated(line, plan=REVIEWED | {"attempts": 1}, **REVIEW)
    check_tests.try_the_rest(own, "owner")
    while claim := line.claim():
        line.finish(claim, fails="No verdict")

    assert shown(line)[0]["text"].endswith("Not tried: the reviewer.")
    check_tests.try_the_rest(own, "owner")
    assert len(line.run(files=lambda reading: verdict("defect"))) == 4
    assert through(shown(line)[0]) == []
    assert verify_job(line.job) == []


@pytest.mark.parametrize(
    ("change", "left"),
    [({"review": None}, 0), ({"task": "Translate."}, 0), ({"id": "german"}, 0), ({"attempts": 5}, 4)],
)
def test_a_changed_plan_withdraws_the_readings_whose_verdicts_it_could_not_use(line, change, left):
    check_tests.try_the_rest(translated(line, plan=REVIEWED, **REVIEW), "ada")

    line.submit([TRANSLATE | REVIEW | change], agreed=True, **REVIEWED)

    told = line.job.events.filter(kind="job.submitted").last().data["effect"]
    assert ("Withdraws 4 pending readings" in told) == (not left)
    assert line.job.orders.filter(step__kind="check-test", status="ready").count() == left
    assert verify_job(line.job) == []


@pytest.mark.parametrize(
    ("column", "offered"),
    [("📝 Név", ['{{ row["📝 Név"] }}']), ("items", ["{{ row.items }}"]), ("Why? " * 120, None)],
)
def test_odd_names_of_columns_and_keys_do_not_stop_the_test(line, column, offered):
    rows = f"{column}\nAda Lovelace\nGrace Hopper\n"
    named = step("named", writes="{{ row._key }}.json", each={"row": {"rows": "rows.csv"}})
    line.submit([named], {"rows.csv": rows})

    def written(order):
        fields = {"name": order.variables["row"][column.strip()], "half \ud83d": 1, "nul \0": 2}
        return {order.cell.literals[0]: json.dumps(fields)}

    line.run(files=written)

    checks = [offer["check"] for offer in shown(line)[0]["offers"]]
    assert checks[0] == {"schema": {"type": "object", "required": ["name"]}}
    assert next((check["contains"] for check in checks if "contains" in check), None) == offered
