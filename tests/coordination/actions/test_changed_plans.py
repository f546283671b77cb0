import pytest

from coordination.actions import steering
from coordination.actions.submit import NeedsConsent, preview
from coordination.errors import Refused
from tests.support.line import Line
from tests.support.plans import step, write_plan
from workers.validate_plan import prepare

PAGES = {f"docs/{n}.md": f"Page {n}" for n in range(5)}
TRANSLATE = {
    "id": "t",
    "each": {"page": {"files": "docs/*.md"}, "lang": ["de", "fr", "no"]},
    "reads": ["{{ page }}"],
    "writes": ["{{ lang }}/{{ page }}"],
}
ROWS = {
    "id": "r",
    "each": {"row": {"rows": "t.csv"}},
    "task": "{{ row.sku }}",
    "writes": ["{{ row.sku }}.txt"],
}


@pytest.fixture
def translated(line):
    line.submit([TRANSLATE], PAGES, approve="auto")
    line.run(cost=0.5)
    return line


def test_running_the_same_plan_again_changes_nothing(translated):
    events = translated.job.seq
    translated.submit([TRANSLATE], approve="auto")

    assert (translated.job.seq, translated.run()) == (events, [])


def test_keep_names_what_a_change_outdates_and_not_what_passed_a_changed_check(translated):
    def held(steps, files=None):
        return preview(prepare(write_plan(translated.folder, steps, files, approve="auto")), ["t"]).held

    checked = [TRANSLATE | {"checks": {"absent": "As an AI"}}]
    assert len(held(checked)) == 15  # none is looked at
    translated.submit(checked, approve="auto")

    assert held(checked, {"docs/1.md": "Edited"}) == [f"t/docs/1.md/{lang}" for lang in ("de", "fr", "no")]


def test_an_edited_row_is_not_called_a_changed_file(line):
    steps = [ROWS | {"task": "Describe {{ row.name }}."}]
    line.submit(steps, {"t.csv": "sku,name\na,Bowl\n"}, approve="auto")
    line.run()

    with pytest.raises(NeedsConsent, match="1 for a change in its task and its inputs: r/1") as asked:
        line.submit(steps, {"t.csv": "sku,name\na,Jug\n"}, approve="auto")
    assert asked.value.revision.redone == {"its task and its input files": ["r/1"]}


def test_three_edited_pages_mean_nine_translations_after_asking(translated):
    edits = {f"docs/{n}.md": "Edited" for n in range(3)}
    with pytest.raises(
        NeedsConsent, match=r"9 orders will be redone, for about \$4.50.\n  9 for a change in its input"
    ):
        translated.submit([TRANSLATE], edits, approve="auto")
    assert translated.state() == "finished"

    translated.submit([TRANSLATE], agreed=True, approve="auto")
    assert sorted(translated.run()) == [
        f"t/docs/{n}.md/{lang}" for n in range(3) for lang in ("de", "fr", "no")
    ]
    assert (len(translated.approved()), translated.job.orders.filter(status="superseded").count()) == (15, 9)


def test_a_new_page_and_other_settings_need_no_consent(translated):
    translated.submit([TRANSLATE], {"docs/new.md": "New"}, approve="auto", slots=9, env={"A": "b"})

    assert len(translated.run()) == 3


def test_keep_keeps_a_steps_results_for_good(translated):
    reworded = [{**TRANSLATE, "task": "Reworded."}]
    translated.submit(reworded, keep=["t"], approve="auto")
    translated.submit(reworded, {"unrelated.txt": "new"}, approve="auto")

    assert (translated.run(), len(translated.approved())) == ([], 15)


def test_undoing_a_change_brings_the_results_back(translated):
    translated.submit([{**TRANSLATE, "task": "A slip."}], agreed=True, approve="auto")
    translated.submit([TRANSLATE], approve="auto")

    assert (translated.run(), len(translated.approved())) == ([], 15)


def test_sorting_the_sheet_costs_nothing(line):
    line.submit([ROWS, step("sum", needs=["r"])], {"t.csv": "sku\nb\na\nc\n"}, approve="auto")
    line.run()
    line.submit([ROWS, step("sum", needs=["r"])], {"t.csv": "sku\na\nb\nc\n"}, approve="auto")

    assert (line.run(), line.order("r/1").task, line.state()) == ([], "a", "finished")


def test_a_name_from_another_folder_is_refused(translated, tmp_path):
    with pytest.raises(Refused, match="another name"):
        Line(tmp_path / "elsewhere").submit([step("a")])


def test_a_yes_does_not_start_orders_that_were_added_after_its_item(line):
    line.submit([step("a"), step("b", 2, needs=["a"])])
    line.run(cost=1)
    shown = line.item()
    line.submit([step("a"), step("b", 2, needs=["a"])], {"unrelated.txt": "new"})
    assert line.item() == shown
    line.submit([step("a"), step("b", 200, needs=["a"])])

    assert line.item().advice == "Approves 1 output unread. Lets 200 orders of b start, for about $200.00."


@pytest.mark.parametrize("count", [2, 4])
def test_an_order_more_or_fewer_asks_first_if_paid_work_stands_on_its_step(line, count):
    line.submit([step("a", 3), step("b", 2, needs=["a"])], approve="auto")
    line.run(cost=1)

    with pytest.raises(NeedsConsent, match=r"2 of those kept will be redone .*, for about \$2.00."):
        line.submit([step("a", count), step("b", 2, needs=["a"])], approve="auto")
    assert line.state() == "finished"


def test_dropping_a_writer_asks_first_only_if_a_later_one_started_from_it(line):
    first, second = step("a", writes=["log.txt"]), step("b", writes=["log.txt"])
    line.submit([first, second], approve="auto")
    line.run()

    with pytest.raises(NeedsConsent, match="1 of those kept will be redone"):
        line.submit([second], approve="auto")
    line.submit([first], approve="auto")
    assert line.run() == []


def test_pages_that_go_while_another_comes_are_all_named_and_need_consent(line):
    steps = [step("t", each={"p": {"files": "*.md"}}, writes=["out/{{ p }}"])]
    line.submit(steps, {"alice1.md": "1", "alice2.md": "2"}, approve="auto")
    line.run(cost=1)
    for page in line.folder.glob("*.md"):
        page.unlink()

    with pytest.raises(NeedsConsent) as asked:
        line.submit(steps, {"bob.md": "3"}, approve="auto")
    assert str(asked.value.revision).splitlines()[:4] == [
        "The plan or its inputs changed.",
        "Drops 2 results (2 approved) that the plan no longer has: t/alice1.md, t/alice2.md.",
        "Removes 2 files from the job: alice1.md, alice2.md.",
        "Adds 1 new order, for about $1.00.",
    ]


@pytest.mark.parametrize(
    ("count", "told"),
    [(2, "Changes 2 orders not yet started"), (3, "Adds 1 new order and changes 2 not yet started")],
)
def test_orders_that_change_before_they_start_are_not_said_to_be_added(line, count, told):
    line.submit([step("a", 2)])

    changes = foreseen(line, [step("a", count, task="Another task.")])

    assert (told in str(changes), changes.new) == (True, count)


def at_stake(line, steps, **keys):
    with pytest.raises(NeedsConsent) as asked:
        line.submit(steps, approve="auto", **keys)
    return asked.value.revision.downstream


def test_a_new_writer_asks_first_only_if_it_comes_before_paid_work(line):
    steps = [step("a"), step("b", needs=["a"], writes=["f.txt"]), step("c", 5, needs=["b"])]
    line.submit(steps, approve="auto")
    line.run()

    assert at_stake(line, [*steps, step("new", writes=["f.txt"])]) == 6
    line.submit([*steps, step("new", needs=["a"], writes=["f.txt"])], approve="auto")
    assert line.run() == ["new"]


def test_kept_orders_are_counted_if_the_single_order_that_they_need_is_redone(line):
    steps = [TRANSLATE, step("b", each=TRANSLATE["each"], needs=["t/{{ page }}/{{ lang }}"])]
    steps[1]["writes"] = ["b/{{ lang }}/{{ page }}"]
    line.submit(steps, PAGES, approve="auto")
    line.run()

    assert at_stake(line, steps, files={"docs/0.md": "Edited"}, keep=["b"]) == 3


def test_a_repair_outlasts_a_change_to_a_later_wave_and_asks_before_it_goes(line):
    steps, checked = [step("a"), step("a2"), step("b", 3, needs=["a"])], {"wave_checks": [{"run": "true"}]}
    line.submit([*steps, step("last", needs=["b"])], approve="auto", **checked)
    line.run({"wave-check:1"})
    line.answer("wave-check")
    line.run()

    line.submit(steps, approve="auto", **checked)

    assert (line.run(), line.order("repair:1").approved) == ([], True)
    assert at_stake(line, [steps[0], steps[2]], **checked) == 3


def test_an_unchanged_plan_resumes_while_the_source_of_a_fan_out_is_being_redone(line):
    fan_out = {"id": "b", "each": {"f": {"files": "*.txt", "from": "a"}}, "writes": ["b/{{ f }}"]}
    steps = [step("a"), fan_out, step("c", needs=["b"])]
    line.submit(steps, approve="auto")
    line.run()
    steering.steer_orders(line.job, [line.order("a")], "retry", "owner")

    line.submit(steps, approve="auto")

    assert line.run() == ["a"]


def foreseen(line, steps, **keys):
    return preview(prepare(write_plan(line.folder, steps, approve="auto", **keys)))


def sheet(skus):
    return {"t.csv": "\n".join(["sku", *skus, ""])}


def test_a_row_that_is_changed_back_goes_back_to_its_earlier_result(line):
    for skus in ("abc", "aXc"):
        line.submit([ROWS], sheet(skus), agreed=True, approve="auto")
        line.run()
    (line.folder / "t.csv").write_text(sheet("abc")["t.csv"])

    changes = foreseen(line, [ROWS])
    line.submit([ROWS], approve="auto")

    assert "r/2 goes back to its earlier result." in str(changes)
    assert (changes.kept, changes.dropped_count, line.run(), line.order("r/2").task) == (2, 0, [], "b")


def test_dropped_results_come_back_and_what_was_built_without_them_is_counted(line):
    steps = [ROWS, step("sum", needs=["r"])]
    line.submit([ROWS], sheet("abcdefghijkl"), approve="auto")
    line.run()
    line.submit(steps, sheet("abcde"), agreed=True, approve="auto")
    line.run()
    (line.folder / "t.csv").write_text(sheet("abcdefghijkl")["t.csv"])

    changes = foreseen(line, steps)
    line.submit(steps, approve="auto")

    assert "7 dropped results come back: r/6, r/7, r/8 and 4 more." in str(changes)
    assert (changes.kept, changes.new, changes.downstream, line.run()) == (6, 0, 1, ["sum"])


def test_the_results_of_a_dropped_fan_out_come_back_too(line):
    steps = [step("a"), {"id": "b", "each": {"f": {"files": "*.txt", "from": "a"}}, "writes": ["b/{{ f }}"]}]
    line.submit(steps, approve="auto")
    line.run()
    line.submit(steps[:1], approve="auto")

    changes = foreseen(line, steps)
    line.submit(steps, approve="auto")

    assert (changes.new, changes.returned, line.run()) == (0, ["b/a.txt"], [])


def test_a_fan_out_is_not_said_to_be_dropped_while_its_source_is_being_redone(line):
    steps = [step("a"), {"id": "b", "each": {"f": {"files": "*.txt", "from": "a"}}, "writes": ["b/{{ f }}"]}]
    line.submit(steps, approve="auto")
    line.run()
    steering.steer_orders(line.job, [line.order("a")], "retry", "owner")

    changes = foreseen(line, steps, slots=9)
    line.submit(steps, approve="auto", slots=9)

    assert (changes.dropped_count, changes.kept, len(line.statuses())) == (0, 2, 2)


def test_a_new_fan_out_is_counted_if_it_starts_at_once_and_named_if_it_comes_later(line):
    def over(name, source):
        return step(name, each={"f": {"files": "**/*.txt", "from": source}}, writes=[name + "/{{ f }}"])

    line.submit([step("a", 3)], approve="auto")
    line.run(cost=1)
    steps = [step("a", 3), over("b", "a"), over("c", "b")]

    told = "Adds 3 new orders, for about $3.00.\nThe orders of c come later, and are not counted."
    assert told in str(foreseen(line, steps))
    line.submit(steps, approve="auto")
    assert list(line.statuses().values()).count("ready") == 3


def test_a_new_step_is_priced_by_its_agent_and_another_model_is_not(translated):
    assert foreseen(translated, [TRANSLATE, step("more", 4)]).new_cost == 2
    assert foreseen(translated, [TRANSLATE], agents={"script": {"preset": "claude"}}).cost is None


def test_a_budget_that_was_set_on_the_job_warns_of_an_agent_without_a_price(translated):
    steering.set_limits(translated.job, "owner", budget=20)
    path = write_plan(translated.folder, [TRANSLATE], agents={"script": {"model": "openai:unheard-of"}})

    assert "A budget cannot hold while the price of script is unknown" in prepare(path).warnings[0]
