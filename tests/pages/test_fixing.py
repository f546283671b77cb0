from django.core.files.uploadedfile import SimpleUploadedFile

from coordination import store
from tests.pages import scenes
from tests.pages.conftest import words
from tests.pages.test_order import url_of
from tests.support.plans import step


def opened(visitor, order):
    """Gives a function that sends the form as it was opened now."""
    url = f"{url_of(order)}fix/"
    token = visitor.get(url).context["opened"]
    return lambda **fields: visitor.post(
        url, {"opened": token} | {k.replace("_", "-"): v for k, v in fields.items()}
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
    assert "by the agent" in page.partition("To merge in")[0]
    assert "by hand" in page.partition("To merge in")[2]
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
