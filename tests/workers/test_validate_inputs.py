import json

import pytest

from coordination.plans.errors import PlanError
from tests.support.documents import SCAN, pdf
from workers.validate_plan import prepare

pytestmark = pytest.mark.slow

BAD = {"locked.pdf": pdf("Total", locked=True), "blank.pdf": pdf(""), "data.bin": b"\0\1\2\xff\0"}
MODEL = {"model": "openai:tiny"}


@pytest.fixture
def warnings(db, tmp_path):
    def submit(files, spec, **more):
        (tmp_path / "in").mkdir()
        for name, data in ({"good.pdf": pdf("Total")} | files).items():
            (tmp_path / "in" / name).write_bytes(data)
        step = {
            "id": "read",
            "agent": "a",
            "each": {"file": {"files": "in/*"}},
            "task": "Read.",
            "reads": ["{{ file }}"],
        }
        plan = {
            "agents": {"a": spec, "b": {"command": "true"}},
            "steps": [step | {"writes": ["{{ file }}.json"]} | more],
        }
        (tmp_path / "plan.yaml").write_text(json.dumps(plan))
        return "\n".join(prepare(tmp_path / "plan.yaml").warnings)

    return submit


@pytest.mark.parametrize("tools", [[], ["read_file", "write_file"]])
def test_every_input_that_makes_an_order_impossible_is_named(warnings, tools):
    with pytest.raises(PlanError) as refusal:
        warnings(BAD, MODEL | {"tools": tools})
    assert [line.split()[1] for line in str(refusal.value).split("\n")[1:-1]] == [
        f"in/{n}" for n in sorted(BAD)
    ]


def test_a_model_that_can_run_commands_gets_a_warning(warnings):
    assert "in/locked.pdf is protected by a password" in warnings(BAD, MODEL)


def test_a_command_may_read_anything(warnings):
    assert warnings(BAD, {"command": "true"}) == ""


def test_a_scan_with_too_many_pages_is_refused(warnings):
    with pytest.raises(PlanError, match=r"in/long\.pdf\. That makes 101 pages"):
        warnings({"long.pdf": pdf(*[SCAN] * 101)}, MODEL | {"tools": []})


def test_a_check_that_needs_the_text_of_a_scan_gets_a_warning(warnings):
    said = warnings({"scan.pdf": pdf(SCAN)}, MODEL, checks=[{"keeps": ["numbers"]}])
    assert said.split("\n")[1:] == [
        "- in/scan.pdf has no text, so the checks that compare with it will fail."
    ]


def test_an_order_that_the_next_agent_could_do_is_not_refused(warnings):
    assert "in/locked.pdf" in warnings(BAD, MODEL | {"tools": []}, agent=["a", "b"])


def test_a_guessed_encoding_is_named(warnings):
    assert "which gives 'Dvořák'" in warnings({"a.txt": "Write about Dvořák.\n".encode("cp1250")}, MODEL)
