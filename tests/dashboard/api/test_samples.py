import json

from tests.dashboard.api.test_api import get, post
from tests.support.plans import step, write_plan


def test_a_program_lists_a_sample_judges_it_and_draws_more(line):
    line.submit([step("a", 8)])
    line.run()
    (sample,) = get("jobs/job/samples")[1]["samples"]
    first, second = (output["id"] for output in sample["outputs"][:2])

    assert post("jobs/job/verdict", "reviewer", order=first, verdict="fine", attempt=2)[0] == 409
    assert post("jobs/job/verdict", "reviewer", order=first, verdict="defect")[0] == 422
    assert post("jobs/job/verdict", "reviewer", order=first, verdict="fine", attempt=1)[0] == 200
    assert post("jobs/job/verdict", "reviewer", order=second, verdict="fine", dry_run=True)[0] == 200
    drawn = post(f"batches/{sample['batch']}/draw", "reviewer", size=5)
    (sample,) = get("jobs/job/samples")[1]["samples"]

    assert drawn[1]["effect"]["text"] == "Drew 2 more outputs."
    assert [output["verdict"] for output in sample["outputs"]] == ["fine", None, None, None, None]
    assert sample["person"] == {"read": 1, "counted": 1, "bound": 7}


def test_the_commands_do_the_same(cli, tmp_path):
    cli("run", write_plan(tmp_path / "plan", [step("a", 5)]), "--until-idle", code=3)
    assert cli("draw", "job", 4).stdout == "Drew 1 more output.\n"
    (sample,) = json.loads(cli("sample", "job", "--json").stdout)["samples"]
    key = sample["outputs"][0]["id"]

    assert f"Sent {key} back." in cli("verdict", "job", key, "defect", "--note", "Cut off.").stdout
    listing = cli("sample", "job").stdout
    assert "found 1 defect" in listing
    assert f"{key}: defect, by " in listing
