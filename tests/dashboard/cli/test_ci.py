"""A job with nobody there: `run --pilot-up-to`, and its report."""

import re

import pytest
from markdown_it import MarkdownIt

from coordination.actions.pilots import accept_up_to
from coordination.errors import Refused
from coordination.models import Sample
from coordination.results import markdown
from coordination.results.verify import verify_job
from coordination.rules.outcomes import Outcome
from dashboard.cli.pilots import Pilots
from tests.coordination.actions.test_picking import AGENTS, comparing
from tests.coordination.queries.test_estimates import verdict
from tests.coordination.review.test_flags import REFUSAL, writing
from tests.support.plans import step

TEXTS = [
    "`a` ``b`` <img src=x> [link](http://example.com) @someone #1 **bold** \\",
    "```\n# Heading\n\n| a |\n::error::line\r- [x] &amp;",
    "`",
]


def test_a_pilot_passes_only_within_the_sum_and_the_report_says_who_approved(cli):
    command = 'wavecard tool cost 0.5; echo "The page for $WAVECARD_VAR_N." > "$WAVECARD_OUTPUT"'
    cli.plan([step("a", 5, pilot=2, checks={"contains": "page"})], command=command, approve="auto")
    assert "takes a sum" in cli.run("--pilot-up-to", "nan", code=2).stderr

    assert "The rest should cost about $1.50, which is over $1.49." in cli.run("--pilot-up-to", 1.49).stdout
    assert "runs the other 3 orders of a, for about $1.50." in cli.run("--pilot-up-to", 1.5, code=0).stdout

    assert re.sub(r", on .* UTC", "", cli("report", "job").stdout).splitlines() == [
        "## Wavecard: `job` is finished",
        "",
        "5 orders: 5 done. Approved: 5. Cost: $2.50.",
        "",
        "### What ran",
        "",
        "| Step | Orders | Attempts | Cost |",
        "| --- | --- | --- | ---: |",
        "| `a` | 5 done | 5 by `script` | $2.50 |",
        "",
        "### What was checked",
        "",
        "- Screened for flags: 5 of 5 outputs. Flagged: none.",
        "- `a`: 5 outputs passed (required text).",
        "",
        "### What was read",
        "",
        "- Wave 1, pilot, 2 outputs: Nobody has read any of these outputs yet.",
        "- Wave 1, 3 outputs: Nobody has read any of these outputs yet.",
        "",
        "### Who approved",
        "",
        "- `--pilot-up-to $1.50` approved 2 outputs of the pilot in wave 1. People had read 0 of the sample.",
        "- The plan's `approve` setting approved 3 outputs of wave 1. People had read 0 of the sample.",
    ]


def reading(word):
    return lambda order: verdict(word) if order.subject_id else writing({})(order)


@pytest.mark.parametrize(
    ("sample", "run", "why"),
    [
        ({}, {"failing": {"a/1"}}, "1 order of it did not pass"),
        ({}, {"files": writing({"a/1": REFUSAL})}, "1 flagged output"),
        ({}, {"cost": None}, "is not known"),
        ({"reviewer": "script"}, {"files": reading("defect")}, "defect"),
        ({"reviewer": "script"}, {"files": reading("fine"), "failing": {"reading:a/1"}}, "no verdict on 1"),
    ],
)
def test_anything_amiss_leaves_the_pilot_to_a_person(line, sample, run, why):
    line.submit([step("a", 5, pilot=2)], sample=sample, attempts=1)
    line.run(**{"files": writing({}), **run})

    with pytest.raises(Refused, match=why):
        accept_up_to(line.item("pilot"), 1000)
    assert (line.approved(), line.claim()) == ([], None)


@pytest.mark.parametrize(
    ("strong", "why"), [({"max_cost": 1}, r"can reach \$6.30, which is over \$6.29"), ({}, "not known")]
)
def test_the_sum_must_cover_what_a_list_of_agents_can_cost(line, strong, why):
    agents = {"cheap": {"command": "true"}, "strong": {"command": "true; true", **strong}}
    line.submit([step("a", 5, pilot=2, agent=["cheap", "strong"])], agents=agents)
    line.run(files=writing({}), cost=0.1)

    with pytest.raises(Refused, match=why):
        accept_up_to(line.item("pilot"), 6.29)
    if strong:
        with pytest.raises(Refused, match=r"over \$0.10. With failures it can reach \$6.30."):
            accept_up_to(line.item("pilot"), 0.1)
        assert "can reach $6.30" in accept_up_to(line.item("pilot"), 6.3).effect


def test_a_comparison_is_left_to_a_person_and_the_option_says_so(line, capsys):
    line.submit([comparing()], agents=AGENTS)
    line.run(files=writing({}))
    pilots = Pilots(line.job, 1000)

    assert [pilots.decide_next(), pilots.decide_next()] == [True, False]
    assert "Only a person can pick among its alternatives." in capsys.readouterr().out


def test_a_pilot_that_was_put_off_stays_so_and_an_accepted_one_verifies(line):
    line.submit([step("a", 3, pilot=1), step("b", 3, pilot=1)])
    line.run(files=writing({}))
    first, second = line.items("pilot")
    accept_up_to(first, 0)
    line.answer("pilot", "later")

    with pytest.raises(Refused, match="put off"):
        accept_up_to(second, 0)
    assert (line.run(), verify_job(line.job)) == (["a/2", "a/3"], [])


def test_the_report_names_in_words_the_steps_that_the_plan_does_not_list(line):
    line.submit([step("a")], sample={"reviewer": "script"})
    line.run(files=reading("fine"))

    assert "| Reading the sample of wave 1 | 1 done | 1 by `script` |" in markdown.report(line.job)


def test_after_many_runs_the_report_keeps_the_last_one_and_the_defects(line, monkeypatch):
    monkeypatch.setattr(markdown, "LISTED", 1)
    for size in (1, 3):
        line.submit([step("a", size)])
        line.run()
        line.answer("accept")
    Sample.objects.filter(key="a/1").update(verdict=Sample.Verdict.DEFECT, reader="ann", note="Wrong.")

    read, approved = (
        markdown.report(line.job).split("### What was read\n\n")[1].split("\n\n### Who approved\n\n")
    )

    assert read.splitlines() == [
        "- 1 earlier, and then:",
        "- Wave 1, 2 outputs: Nobody has read any of these outputs yet.",
        "- `ann` found a defect in `a/1`: `Wrong.`",
    ]
    assert approved.startswith("- 1 earlier, and then:\n- `owner` approved 2 outputs of wave 1")


@pytest.mark.parametrize("text", TEXTS)
def test_an_agents_text_stays_text_in_the_report(line, text):
    line.submit([step("a")])
    line.end(line.claim(), Outcome.ASKED, text)
    line.job.items.update(title=text)

    blocks = MarkdownIt("commonmark").enable("table").parse(markdown.report(line.job))

    (waiting,) = [block for block in blocks if block.content.startswith("Wave 1: ")]
    assert [(part.type, part.content) for part in waiting.children] == [
        ("text", "Wave 1: "),
        ("code_inline", " ".join(text.split())),
    ]
