"""What an ignore rule matches is either kept or named, from the agent's command to the card."""

import pytest

from coordination.actions.by_hand import Opened
from coordination.db import store
from coordination.errors import Refused
from coordination.results import left_out, reports
from coordination.results.verify import verify_job
from tests.coordination.team.test_children import spawn, yield_to_children
from tests.dashboard.pages.conftest import Visitor
from workers.manual.checkout import hand_in, take
from workers.manual.corrections import correct

IGNORE = {".gitignore": "*.pdf\nbuild/\n"}
WRITE = "mkdir -p report build __pycache__; echo x | tee report/a.md report/report.pdf build/a __pycache__/a"
ADVICE = "To keep a path, name it in the step's writes."


def paths(attempt):
    return [change.path for change in store.output(attempt.output).changes]


def test_what_the_cell_asks_for_is_kept_and_the_rest_is_named_everywhere(line, work):
    line.submit([{"id": "report", "writes": ["report/"]}], IGNORE, command=WRITE + " '<b>.pdf'")
    attempt = work()["report"]
    assert paths(attempt) == ["report/a.md", "report/report.pdf"]
    assert reports.attempt(attempt)["left_out"] == ["<b>.pdf", "build/"]

    on_card = f"Ignored, so left out of 1 output: <b>.pdf, build/. {ADVICE}"
    assert reports.item(line.item())["left_out"] == on_card
    visitor = Visitor("vera", "viewer")
    assert on_card in visitor.read("/jobs/job/waves/1/")
    assert f"left out: <b>.pdf, build/. {ADVICE}" in visitor.read(f"/jobs/job/orders/{attempt.order_id}/")
    assert verify_job(line.job) == []


def test_following_the_advice_keeps_the_path_and_clears_the_card(line, work):
    line.submit([{"id": "report", "writes": ["report/"]}], IGNORE, command=WRITE)
    work()
    line.submit([{"id": "report", "writes": ["report/", "build/"]}], command=WRITE, agreed=True)
    assert paths(work()["report"]) == ["build/a", "report/a.md", "report/report.pdf"]
    assert reports.item(line.item())["left_out"] == ""


def test_an_item_speaks_only_of_its_own_orders(line, work):
    step = {"id": "s", "each": {"n": {"range": 3}}, "task": "{{ n }}", "writes": ["{{ n }}.txt"]}
    command = 'touch $WAVECARD_VAR_N.pdf; test $WAVECARD_VAR_N != 3 && echo x > "$WAVECARD_OUTPUT"'
    line.submit([step], IGNORE, command=command, attempts=1)
    work()
    assert "of 2 outputs: 1.pdf, 2.pdf." in reports.item(line.item("accept"))["left_out"]
    assert "of 1 output: 3.pdf." in reports.item(line.item("failure"))["left_out"]


def test_an_order_whose_only_work_is_ignored_fails_and_says_so(line, work):
    line.submit([{"id": "all", "writes": ["**"]}], IGNORE, command="echo x > a.pdf", attempts=1)
    assert "These are ignored, so they do not count:\n- a.pdf" in work()["all"].reason


def test_a_parent_keeps_what_its_child_was_asked_for_and_names_what_that_left_out(line, work):
    line.submit([{"id": "all", "writes": ["**"]}], IGNORE, command=f"test $WAVECARD_ORDER = all || ({WRITE})")
    parent = line.claim()
    spawn(parent, "report", "report/**")
    yield_to_children(line, parent)
    assert paths(work()["all"]) == ["report/a.md", "report/report.pdf"]
    assert "of 1 output: build/." in reports.item(line.item())["left_out"]
    assert left_out.of_export(line.job, unapproved=False) == ""


def test_without_a_card_the_export_names_it(cli):
    cli.plan([{"id": "report", "writes": ["report/"]}], IGNORE, command=WRITE, approve="auto")
    cli.run(code=0)
    assert f"left out of 1 output: build/. {ADVICE}" in cli("export", "job", cli.outside).stdout
    assert (cli.outside / "report/report.pdf").read_text() == "x\n"
    assert f"left out: build/. {ADVICE}" in cli("show", "job", "report").stdout


def test_a_hand_in_keeps_and_names_the_same(line, tmp_path):
    line.submit([{"id": "report", "writes": ["report/"], "checks": [{"contains": "good"}]}], IGNORE)
    take(line.order("report"), desk := tmp_path / "desk")
    for path in ["report/report.pdf", "report/report.pdf~", "build/a", ".vscode/settings.json"]:
        (desk / path).parent.mkdir(exist_ok=True)
        (desk / path).write_text("bad")
    with pytest.raises(Refused, match=r"left out: \.vscode/, build/\."):
        hand_in(desk, "ana")
    (desk / "report/report.pdf").write_text("good")
    attempt, _ = hand_in(desk, "ana")
    assert (paths(attempt), attempt.left_out) == (["report/report.pdf"], [".vscode/", "build/"])
    assert ".vscode/, build/" in reports.item(line.item())["left_out"]


def test_a_file_that_a_person_adds_on_purpose_is_kept_in_any_cell(line):
    line.submit([{"id": "all", "writes": ["**"]}], IGNORE)
    attempt, _ = correct(line.order("all"), {"build/a.pdf": b"x"}, Opened([], 0), "ana")
    assert (paths(attempt), attempt.left_out) == (["build/a.pdf"], None)
