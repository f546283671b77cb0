"""The checks that hold an output against its input, run by a real worker."""

import pytest

from coordination.actions.submit import NeedsConsent
from coordination.plans.errors import PlanError
from tests.support.plans import step

PAGE = """\
# Install

Hello {name}, version 12 is at https://example.org/get and takes a moment to set up.

```sh
pip install thing
```
"""
SEITE = PAGE.replace("Hello", "Hallo").replace("is at", "liegt auf").replace("takes a moment", "braucht kurz")
EVERYTHING = {
    "length_ratio": {"min": 0.6, "max": 1.6},
    "keeps": ["code-blocks", "links", "placeholders", "numbers", "headings"],
    "avoids": ["refusal", "chat", "elision", "loop", "copy"],
}
COPY = 'cp "answers/$WAVECARD_VAR_N" "$WAVECARD_OUTPUT"'


def test_each_fault_fails_with_what_was_lost_and_the_brief_says_so_first(line, work):
    answers = {
        SEITE: "",
        "\ufeff" + SEITE.replace("\n", "\r\n"): "",
        SEITE.partition("```")[0]: "code blocks of its input, and lacks 1:\n- `pip install thing`",
        SEITE.replace("/get", "/holen"): "- `https://example.org/get`",
        SEITE.replace("{name}", "{Name}"): "- `{name}`",
        SEITE.replace("12", "13"): "numbers of its input, and lacks 1:\n- `12`",
        SEITE.replace("# ", ""): "- `# Install`",
        SEITE[:30]: "and needs at least 0.6 times.",
        SEITE * 2: "and may have at most 1.6 times.",
        "I'm sorry, but I cannot help with that.": "refuses the task",
        "Sure! Here is the translation:\n\n" + SEITE: "has chat",
        PAGE: "is the input, left as it was",
    }
    files = {f"answers/{n}": text for n, text in enumerate(answers, 1)} | {"page.md": PAGE}
    line.submit(
        [step("t", len(answers), reads="page.md", checks=EVERYTHING)], files, command=COPY, attempts=1
    )
    claim = line.claim()
    assert (
        "- The output is at least 0.6 and at most 1.6 times as long as its input; keeps the code blocks"
    ) in claim.brief.text
    line.end(claim, "released")

    attempts = work()

    for n, said in enumerate(answers.values(), 1):
        assert attempts[f"t/{n}"].outcome == ("failed" if said else "done")
        assert said in attempts[f"t/{n}"].reason


def test_the_input_is_the_earlier_version_or_the_row_unless_the_check_names_one(line, work):
    numbers, rows = {"keeps": "numbers"}, {"row": {"rows": "rows.csv"}}
    steps = [
        step("edit", checks=numbers),
        step("row", each=rows, checks=numbers),
        step("column", each=rows, checks=numbers | {"input_text": "{{ row.a }}"}),
        step("blank", each=rows, checks=numbers | {"input_text": "{{ row.c }}"}),
        step("file", reads="edit.txt", checks=numbers | {"input": "other.md"}),
        step("picture", reads="picture.png", checks=numbers),
    ]
    files = {"edit.txt": "11", "rows.csv": "a,b,c\n22,33,\n", "other.md": "44", "picture.png": b"\0"}
    line.submit(steps, files, attempts=1)

    found = {key: attempt.reason.partition(":\n")[2] or attempt.cause for key, attempt in work().items()}

    assert found == {
        "edit": "- `11`",
        "row/1": "- `22`\n- `33`",
        "column/1": "- `22`",
        "blank/1": "",
        "file": "- `44`",
        "picture": "A check has no input to compare with",
    }


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"checks": {"keeps": "links"}}, "Give the check an `input`"),
        ({"checks": {"avoids": "copy"}, "reads": "many/"}, "Give the check an `input`"),
        ({"checks": {"keeps": "links", "input": "gone.md"}}, "'gone.md' is not in the source"),
        ({"checks": {"keeps": "tables"}}, "'code-blocks', 'links'"),
        ({"checks": {"length_ratio": {"min": 2, "max": 1}}}, "min is more than max"),
        ({"checks": {"keeps": "links", "run": "true"}}, "this has run and keeps"),
        ({"checks": {"contains": "a", "input": "many/1"}}, "input goes with length_ratio"),
        ({"checks": {"keeps": "links", "input": "many/1", "input_text": "a"}}, "does not go with input"),
    ],
)
def test_a_comparison_that_cannot_work_is_refused_at_submit(line, keys, said):
    with pytest.raises(PlanError, match=said):
        line.submit([step("t", **keys)], {f"many/{n}": "" for n in range(21)})


def test_what_an_earlier_step_writes_is_an_input_and_a_refusal_needs_none(line):
    first = step("first", checks={"avoids": "refusal"})
    second = step("second", needs="first", writes="first.txt", checks={"keeps": "links"})

    assert line.submit([first, second]).orders.count() == 2
    with pytest.raises(PlanError, match="A wave has no input"):
        line.submit([first], wave_checks={"keeps": "links"})


def test_a_check_runs_again_when_the_file_that_it_compares_with_changes(line):
    steps = [step("t", checks={"keeps": "links", "input": "page.md"})]
    line.submit(steps, {"page.md": "one"}, approve="auto")
    line.run()

    line.submit(steps, {"page.md": "two"}, approve="auto")
    assert (line.run(), line.approved()) == ([], ["t"])
    with pytest.raises(NeedsConsent, match=r"0 still pass; 1 fails(.|\n)*example.org"):
        line.submit(steps, {"page.md": "See https://example.org/get"}, approve="auto")
