import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from coordination.actions import steering
from coordination.db import store
from tests.coordination.review.test_samples import AGENTS, judging
from tests.dashboard.pages import scenes
from tests.dashboard.pages.conftest import hidden, words
from tests.dashboard.pages.test_order import url_of
from tests.support.plans import step


def opened(visitor, order):
    """Gives a function that sends the form as it was opened now."""
    url = f"{url_of(order)}fix/"
    return sender(visitor, url, visitor.get(url))


def sender(visitor, url, page):
    return lambda **fields: visitor.post(
        url, hidden(page) | {k.replace("_", "-"): v for k, v in fields.items()}
    )


def output_of(order):
    changes = store.output(order.latest.output).changes
    return {change.path: change.after and store.read(change.after) for change in changes}


def test_a_fix_goes_through_the_checker_and_is_recorded_under_its_author(line, ada):
    line.submit([step("draft", checks=[{"contains": "Summary"}])], attempts=1)
    line.finish(line.claim(), {"draft.txt": "A draft"}, fails="No summary")
    assert "A draft</textarea>" in ada.get(f"{url_of(line.order('draft'))}fix/").text
    send = opened(ada, line.order("draft"))

    refused = send(text_0="Still wrong")
    assert (refused.status_code, line.statuses()) == (409, {"draft": "stuck"})
    assert "It does not pass" in words(refused)
    assert "Still wrong</textarea>" in refused.text

    send(text_0="Summary\r\nA draft\r\n")
    order = line.order("draft")
    assert (order.status, order.approved, order.latest.author) == ("done", False, "ada")
    assert output_of(order) == {"draft.txt": b"Summary\nA draft\n"}


def test_line_ends_and_untouched_files_stay_as_they_were(line, ada):
    line.submit([step("draft", writes=["out/*"])], {"out/gone": "old"})
    draft = {"out/a": b"dos\r\n", "out/b": b"\nmixed\r\nends\n", "out/c": b"\0binary", "out/d": b"\0old"}
    line.finish(line.claim(), draft)
    opened(ada, line.order("draft"))(
        text_0="dos\r\nmore\r\n",
        text_1="\r\nmixed\r\nends\r\n",
        file_3=SimpleUploadedFile("any", b"\0new"),
        delete_4="on",
        new_path="out/e",
        new_text="added",
    )
    changed = {"out/a": b"dos\r\nmore\r\n", "out/d": b"\0new", "out/e": b"added", "out/gone": None}
    assert output_of(line.order("draft")) == draft | changed


def test_a_path_outside_the_cell_is_refused(line, ada):
    line.submit([step("draft", writes=["out/*"])])
    send = opened(ada, line.order("draft"))
    for path in ("../escaped", "other.txt"):
        refused = send(new_path=path, new_text="Typed with care")
        assert (refused.status_code, "Typed with care</textarea>" in refused.text) == (409, True)
    assert line.statuses() == {"draft": "ready"}


def test_a_conflict_is_merged_by_hand_beside_the_other_version(line, ada):
    scenes.conflicted(line)
    page = ada.read(f"{url_of(line.order('second'))}fix/")
    editors, _, draft = page.partition("To merge in")
    assert ("start by hand" in editors, "by the agent" in editors, "+ by the agent" in draft) == (
        True,
        False,
        True,
    )
    opened(ada, line.order("second"))(text_0="start\r\nby hand\r\nby the agent\r\n")
    assert line.items("conflict") == []
    assert output_of(line.order("second")) == {"shared.txt": b"start\nby hand\nby the agent\n"}


def test_a_change_made_while_the_form_was_open_is_a_conflict_and_not_a_loss(line, ada):
    line.submit([step(name, writes=["shared.txt"]) for name in ("first", "second")])
    line.finish(line.claim())
    send = opened(ada, line.order("second"))
    opened(ada, line.order("first"))(text_0="corrected")
    send(text_0="first\r\nsecond")
    assert line.item("conflict").orders == ["second"]


def test_a_draft_that_no_longer_fits_does_not_undo_the_work_under_it(line, ada):
    line.submit([step(name, writes=["shared.txt"]) for name in "ab"], attempts=1)
    line.run({"b"})
    steering.steer_orders(line.job, [line.order("a")], "retry", "ada")
    line.finish(line.claim(), {"shared.txt": "new work of a\n"})

    page = ada.get(f"{url_of(line.order('b'))}fix/")

    assert [editor.text for editor in page.context["editors"]] == ["new work of a\n"]
    assert "another order has changed shared.txt" in words(page)
    assert "+ b" in words(page).partition("To merge in: its last draft")[2]


def test_the_second_of_two_tabs_sees_the_first_version_before_it_can_replace_it(line, ada):
    line.submit([step("draft")], attempts=1)
    line.run({"draft"})
    order = line.order("draft")
    first, second = opened(ada, order), opened(ada, order)
    first(text_0="From the first tab")

    refused = second(text_0="From the second tab")

    assert (refused.status_code, output_of(line.order("draft"))) == (
        409,
        {"draft.txt": b"From the first tab"},
    )
    assert "From the second tab</textarea>" in refused.text
    assert "From the first tab" in words(refused).partition("the version that came first")[2]
    sender(ada, f"{url_of(order)}fix/", refused)(text_0="From both")
    assert output_of(line.order("draft")) == {"draft.txt": b"From both"}


def test_a_result_that_an_agent_gave_meanwhile_is_not_replaced_unseen(line, ada):
    line.submit([step("draft")])
    send = opened(ada, line.order("draft"))
    line.run()

    assert "The agent script handed in draft after you began" in words(send(text_0="Mine"))
    assert line.order("draft").latest.author == ""


def test_the_page_says_what_a_fix_undoes_and_that_the_review_is_left_out(line, ada):
    steps = [step("a", agent="script", review={"agent": "critic"}), step("b", 2, agent="script", needs=["a"])]
    line.submit(steps, agents=AGENTS, approve="auto")
    line.run(files=judging([]), cost=0.5)

    page = ada.read(f"{url_of(line.order('a'))}fix/")

    assert "in place of its approved result" in page
    assert "2 orders of b, 2 of them approved, will be redone, for about $1.00" in page
    assert "review by critic is left out" in page


def test_a_fix_that_would_now_undo_more_is_shown_again(line, ada):
    line.submit([step("a"), step("b", needs=["a"])])
    line.run()
    send = opened(ada, line.order("a"))
    line.answer("accept")
    line.run()

    refused = send(text_0="Typed with care")

    assert "1 order of b will be redone" in words(refused).partition("does more than was shown")[2]
    assert ("Typed with care</textarea>" in refused.text, line.statuses()["b"]) == (True, "done")


def test_the_file_that_failed_is_opened_first_and_any_other_can_be(line, ada):
    line.submit([step("draft", writes=["out/*"])], attempts=1)
    line.finish(line.claim(), {f"out/{n}.txt": "x" for n in range(40)}, fails="out/9.txt is too short")
    url = f"{url_of(line.order('draft'))}fix/"

    page = ada.get(url).context

    assert (page["editors"][0].path, len(page["editors"]), len(page["unopened"])) == ("out/9.txt", 20, 20)
    assert ada.get(url, {"file": "out/8.txt"}).context["editors"][0].path == "out/8.txt"
    assert "The last draft out/9.txt" in ada.read("/jobs/job/waves/1/")


def test_the_second_tab_keeps_the_first_ones_other_files(line, ada):
    line.submit([step("draft", writes=["out/*"])])
    line.finish(line.claim(), {"out/a": "a", "out/b": "b"})
    order = line.order("draft")
    first, second = opened(ada, order), opened(ada, order)
    first(text_0="first", new_path="out/c", new_text="c")

    refused = second(text_1="second")
    typed = {f"text_{n}": editor.text for n, editor in enumerate(refused.context["editors"])}
    sender(ada, f"{url_of(order)}fix/", refused)(**typed)

    assert output_of(line.order("draft")) == {"out/a": b"first", "out/b": b"second", "out/c": b"c"}


@pytest.mark.parametrize(
    ("fields", "saved"),
    [
        ({"text_0": "Schöne\r\nGrüße"}, "Schöne\r\nGrüße".encode("cp1252")),
        ({"text_0": "京都\r\n", "utf8_0": "on"}, "京都\r\n".encode()),
    ],
)
def test_a_legacy_file_keeps_its_encoding_unless_the_person_asks(line, ada, fields, saved):
    line.submit([step("draft")])
    line.finish(line.claim(), {"draft.txt": "Grüße aus Köln\r\nund aus München\r\n".encode("cp1252")})
    send = opened(ada, line.order("draft"))
    refused = send(text_0="京都")
    assert (refused.status_code, "Replace that character" in refused.text) == (409, True)
    assert "京都</textarea>" in refused.text
    send(**fields)
    assert output_of(line.order("draft")) == {"draft.txt": saved}
