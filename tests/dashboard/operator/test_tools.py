import json

import pytest

from coordination.actions import judging
from coordination.errors import Refused
from coordination.models import Job
from dashboard.operator import background, skill
from dashboard.operator.tools import Tools
from tests.support.plans import step, write_plan

tools = Tools(most=10)


@pytest.fixture
def submit(line, monkeypatch):
    monkeypatch.setattr(background, "ensure_running", lambda job: None)  # `line` is the worker
    line.name = "job"

    def submit(steps=None, **keys):
        return tools.submit_plan(str(write_plan(line.folder, steps or [step("a", 30)], **keys)))

    return submit


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({}, "needs a `budget`"),
        ({"budget": 10.01}, r"over \$10"),
        ({"budget": 5, "approve": "auto"}, "Leave out `approve`"),
        ({"budget": 5, "approve": "unflagged"}, "Leave out `approve`"),
    ],
)
def test_a_new_job_has_a_small_budget_and_a_person(submit, line, keys, cause):
    with pytest.raises(Refused, match=cause):
        submit(**keys)
    assert tools.check_plan(str(line.folder / "plan.json"))["refusal"]
    assert not Job.objects.exists()


@pytest.mark.parametrize("keys", [{"budget": 6}, {}])
def test_a_second_submit_cannot_raise_or_lift_the_budget(submit, line, keys):
    submit(budget=5)
    with pytest.raises(Refused, match="raise the budget"):
        submit(**keys)
    assert line.job.budget == 5


def test_a_pilot_cannot_be_passed_by_leaving_it_out(submit, line):
    submit([step("a", 5, pilot=2)], budget=5)
    line.run()
    seq = line.job.seq
    with pytest.raises(Refused, match="settle what a card"):
        submit([step("a", 5)], budget=5)
    assert (submit([step("a", 5, pilot=2)], budget=5)["state"], line.job.seq) == ("waiting", seq)


def test_a_finished_job_takes_more_orders_but_no_redo(submit, line):
    submit([step("a", 2)], budget=5)
    line.run(cost=0.5)
    line.answer("accept")
    with pytest.raises(Refused, match="paid for"):
        submit([step("a", 2, task="Do it better.")], budget=5)
    assert submit([step("a", 3)], budget=5)["counts"] == {"done": 2, "ready": 1}


def test_a_card_recommends_what_its_page_does(submit, line):
    def item():
        return tools.read_cards("job")["cards"][0]["items"][0]

    submit([step("a", 1)], budget=5)
    line.run()
    assert (item()["recommendation"], item()["to_read"]) == ("read first", "Read 1 output")
    judging.judge(line.job.orders.get().latest_id, "fine", "ada")
    assert item()["recommendation"] == "accept"


def test_the_same_plan_from_another_folder_is_not_taken_for_the_job(submit, line, tmp_path_factory):
    submit(budget=5)
    with pytest.raises(Refused, match="came from"):
        tools.submit_plan(str(write_plan(tmp_path_factory.mktemp("other"), [step("a", 30)], budget=5)))


@pytest.mark.parametrize(("keys", "warned"), [({}, True), ({"sandbox": "strict"}, False)])
def test_the_agent_is_warned_of_a_plan_without_the_strict_sandbox(submit, keys, warned):
    assert any("~/.ssh" in warning for warning in submit(budget=5, **keys)["warnings"]) == warned


def test_long_lists_are_cut_and_say_so(submit, line):
    submit(budget=5)
    line.run(files=lambda order: {order.writes[0]: json.dumps({"id": order.key})})
    [item] = tools.read_cards("job")["cards"][0]["items"]
    assert item["orders"][19:] == ["a/20", "… and 10 more"]
    page = tools.list_outputs("job", offset=28)
    assert (page["total"], [row["fields"]["id"] for row in page["outputs"]]) == (30, ["a/29", "a/30"])
    assert tools.read_output("job", "a/2")["files"] == {"a/2.txt": '{"id": "a/2"}'}


def test_an_edited_skill_is_replaced_only_when_asked(tmp_path):
    first, second = skill.install(tmp_path, replace=False)
    text = first.read_text()
    assert text.startswith("---\nname: wavecard\ndescription: ")
    second.write_text("Mine.")
    with pytest.raises(Refused, match="differs"):
        skill.install(tmp_path, replace=False)
    assert [path.read_text() for path in skill.install(tmp_path, replace=True)] == [text, text]
