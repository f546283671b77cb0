import os

import pytest

from coordination.actions import steering
from coordination.errors import Refused
from coordination.results import exports
from tests.support.plans import step
from tests.support.work import files_in
from workers.validate_plan import prepare

EDIT = {"id": "edit", "each": {"page": {"files": "docs/*.md"}}, "writes": ["{{ page }}"]}
PAGES = {"docs/a.md": "A\n", "docs/b.md": "B\n"}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def approve(line, files=None):
    line.run(files=files and (lambda order: files))
    line.answer("accept")


def export(line, folder, **options):
    return exports.export(line.job, folder, "owner", **options)


def redo(line, key, files):
    steering.steer_orders(line.job, [line.order(key)], "retry", "owner")
    approve(line, files)


def test_only_approved_outputs_go_out_unless_more_are_asked_for(line, out):
    line.submit([step("page", 2)], attempts=1)
    with pytest.raises(Refused, match=r"Nothing of job is done yet, so nothing was exported\.$"):
        export(line, out, unapproved=True)
    line.run(failing=["page/2"])
    with pytest.raises(
        Refused, match=r"Nothing of job is approved yet.* Answer its card first\.$"
    ) as refusal:
        export(line, out)
    assert refusal.value.with_cli_hint().endswith("Answer its card first. Or add --unapproved.")
    assert not out.exists()
    assert export(line, out, unapproved=True).written == ["page/1.txt"]
    assert files_in(out) == {"page/1.txt": b"page/1\n"}


def test_approved_orders_that_changed_nothing_are_no_refusal(line, out):
    line.submit([step("look", allow_unchanged=True)])
    line.run(files=lambda order: {})
    line.answer("accept")
    assert export(line, out).written == []


def test_a_hand_correction_is_named_and_kept_every_time(line, out):
    line.submit([step("page", 2)])
    approve(line)
    export(line, out)
    (out / "page/1.txt").write_text("Mine")
    redo(line, "page/1", {"page/1.txt": "New"})
    redo(line, "page/2", {"page/2.txt": "New"})
    assert [list(export(line, out).left) for _ in range(2)] == [["page/1.txt"]] * 2
    assert files_in(out) == {"page/1.txt": b"Mine", "page/2.txt": b"New"}


def test_a_source_file_that_was_edited_since_the_snapshot_is_neither_replaced_nor_deleted(line):
    line.submit([{"id": "tidy", "writes": ["**"]}], dict.fromkeys("abcd", "Old"))
    approve(line, {"a": "New", "b": "New", "c": None, "d": None})
    for name in "bd":
        (line.folder / name).write_text("Mine")
    result = export(line, line.folder)
    assert (result.written, result.deleted, sorted(result.left)) == (["a"], ["c"], ["b", "d"])
    assert [path.read_text() for path in sorted(line.folder.glob("?"))] == ["New", "Mine", "Mine"]


def test_a_file_and_a_folder_can_swap_names(line):
    line.submit([{"id": "swap", "writes": ["**"]}], {"a/inner": "1", "b": "2"})
    approve(line, {"a/inner": None, "a": "1", "b": None, "b/inner": "2"})
    assert export(line, line.folder).written == ["a", "b/inner"]
    assert len(export(line, line.folder).unchanged) == 4


def test_nothing_is_written_through_a_link_or_into_a_pipe(line, out, tmp_path):
    line.submit([{"id": "all", "writes": ["**"]}])
    approve(line, dict.fromkeys(["file", "folder/file", "dangling", "loop", "pipe", "fine"], "New"))
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "kept").write_text("Mine")
    out.mkdir()
    links = {"file": elsewhere / "kept", "folder": elsewhere, "dangling": elsewhere / "new", "loop": "loop"}
    for name, target in links.items():
        (out / name).symlink_to(target)
    os.mkfifo(out / "pipe")
    result = export(line, out)
    assert (result.written, len(result.left)) == (["fine"], 5)
    assert files_in(elsewhere) == {"kept": b"Mine"}


@pytest.mark.parametrize("inside", [".", "out"])
def test_exporting_into_the_source_and_running_again_redoes_nothing(line, inside):
    steps = [EDIT, {"id": "tidy", "reads": ["**"], "writes": ["old.txt", "docs/new.md"]}]
    line.submit(steps, PAGES | {"old.txt": "Old"})
    line.run(files=lambda order: {"old.txt": None, "docs/new.md": "New"} if order.key == "tidy" else None)
    line.answer("accept")
    export(line, line.folder / inside)
    line.submit(steps)
    assert (line.run(), line.state()) == ([], "finished")


def test_a_page_that_is_edited_after_an_export_into_the_source_is_redone_alone(line):
    line.submit([EDIT], PAGES)
    approve(line)
    export(line, line.folder)
    line.submit([EDIT], {"docs/a.md": "Mine\n"}, agreed=True)
    assert line.run() == ["edit/docs/a.md"]
    line.answer("accept")
    assert list(export(line, line.folder).left) == ["docs/a.md"]
    (line.folder / "docs/a.md").unlink()
    assert export(line, line.folder).written == ["docs/a.md"]
    assert (line.folder / "docs/a.md").read_text() == "Mine\nedit/docs/a.md\n"


def test_the_files_of_a_skipped_or_superseded_order_stay_and_are_named(line, out):
    line.submit([step("page", 3)])
    approve(line)
    export(line, out)
    line.submit([step("page", 2)], agreed=True)
    steering.steer_orders(line.job, [line.order("page/2")], "retry", "owner")
    steering.steer_orders(line.job, [line.order("page/2")], "skip", "owner")
    result = export(line, out)
    assert (result.unchanged, result.outdated) == (["page/1.txt"], ["page/2.txt", "page/3.txt"])
    assert len(files_in(out)) == 3
    assert export(line, out / "fresh").written == ["page/1.txt"]
    redo(line, "page/2", {"page/2.txt": "New"})
    assert export(line, out).written == ["page/2.txt"]


def test_bytes_in_a_legacy_encoding_come_out_as_they_went_in(line, work, out):
    pages = {"docs/a.md": "Grüße\r\n".encode("cp1252"), "docs/b.md": "表\n".encode("shift_jis")}
    copy = EDIT | {"writes": ["copy/{{ page }}"]}
    checked = copy | {"id": "checked", "writes": ["checked/{{ page }}"], "checks": [{"absent": "TODO"}]}
    line.submit([copy, checked], pages, command='cp "$WAVECARD_VAR_PAGE" "$WAVECARD_OUTPUT"', attempts=1)
    assert work()["checked/docs/a.md"].outcome == "done"
    export(line, out, unapproved=True)
    assert files_in(out / "copy") == pages


KILLER = """
import os, signal
replace, calls = os.replace, []
def dying(source, target):
    if ".wavecard-" in str(source) and calls.append(1) is None and len(calls) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    replace(source, target)
os.replace = dying
"""


def test_a_kill_during_an_export_and_another_export_give_one_complete_result(cli):
    cli.plan([step("page", 5)], approve="auto")
    cli.run(code=0)
    (cli.outside / "sitecustomize.py").write_text(KILLER)
    cli("export", "job", "exported", code=-9, PYTHONPATH=str(cli.outside))
    assert len(list(cli.project.glob("exported/page/[0-9].txt"))) == 2
    assert "3 files written to exported, 2 already up to date" in cli("export", "job", "exported").stdout
    assert files_in(cli.project / "exported") == {f"page/{n}.txt": b"ok\n" for n in range(1, 6)}


def test_an_output_that_was_kept_through_an_edit_does_not_overwrite_that_edit(line):
    line.submit([EDIT], PAGES)
    approve(line)
    line.submit([EDIT], {"docs/a.md": "Mine\n"}, keep=["edit"])

    result = export(line, line.folder)

    assert (list(result.left), result.written) == (["docs/a.md"], ["docs/b.md"])
    assert (line.folder / "docs/a.md").read_text() == "Mine\n"


@pytest.mark.parametrize(("place", "status"), [("", "ready"), ("out/", "done")])
def test_an_edited_export_is_named_and_redoes_only_an_order_with_that_path(line, place, status):
    line.submit([step("page", 2)])
    approve(line)
    export(line, line.folder / place)
    assert prepare(line.folder / "plan.json").warnings == []

    (line.folder / place / "page/2.txt").write_text("Corrected")

    [warning] = prepare(line.folder / "plan.json").warnings
    assert warning.startswith(f"Edited since the export: {place}page/2.txt.")
    assert "any order that reads or writes that path" in warning
    line.submit([step("page", 2)], agreed=True)
    assert (line.order("page/1").status, line.order("page/2").status) == ("done", status)
