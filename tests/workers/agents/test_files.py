import os
from contextlib import nullcontext
from dataclasses import replace

import pytest

from coordination.errors import Refused
from workers.agents.model.files import PAGE, Files


@pytest.fixture
def assignment(assign):
    assignment = assign(model="openai:tiny", writes=["out/**"])
    bench = assignment.bench
    (bench.parent / "private.txt").write_text("private")
    (bench / "in.txt").write_text("one two two")
    (bench / "out").mkdir()
    links = {
        "up": "../..",
        "file": "../../private.txt",
        "new": "../../new.txt",
        "in": "../in.txt",
        "loop": "loop",
    }
    for name, target in links.items():
        (bench / "out" / name).symlink_to(target)
    os.mkfifo(bench / "out/pipe")
    return assignment


@pytest.fixture
def files(assignment):
    return Files(assignment)


@pytest.mark.parametrize(
    "path",
    [
        *("../private.txt", "{root}/private.txt", "$WAVECARD_SCRATCH/../private.txt", "out/up/private.txt"),
        *("out/file", "out/new", "out/loop/../file", "out/none/../file", "out/up", "../bench2/a", "out/pipe"),
        "out/" + "x" * 5000,
    ],
    ids=lambda path: path[:40],
)
def test_no_path_leads_out_or_blocks(assignment, files, path):
    root = assignment.bench.parent
    for tool in (files.read_file, files.list_files, lambda at: files.write_file(at, "x"), files.delete_file):
        is_a_link = tool == files.delete_file and path in ("out/file", "out/new", "out/up")
        with nullcontext() if is_a_link else pytest.raises(Refused):
            tool(path.format(root=root))
    assert sorted(os.listdir(root)) == ["bench", "private.txt", "scratch"]
    assert (root / "private.txt").read_text() == "private"


def test_a_link_is_read_through_and_deleted_itself(assignment, files):
    assert files.read_file("out/in") == "one two two"
    assert "in -> ../in.txt" in files.list_files("out").splitlines()
    files.delete_file("out/in")
    assert not os.path.lexists(assignment.bench / "out/in")
    (assignment.bench / "alias").symlink_to("out/kept")
    files.write_file("alias", "x")
    with pytest.raises(Refused, match="outside your cell"):
        files.delete_file("alias")
    assert (files.read_file("in.txt"), files.read_file("out/kept")) == ("one two two", "x")


@pytest.mark.parametrize("path", ["in.txt", "out/../in.txt", "out/in", "out/.git/config"])
def test_only_the_cell_is_written(files, path):
    with pytest.raises(Refused, match=r"outside your cell: out/\*\*|inside \.git"):
        files.write_file(path, "x")
    assert files.read_file("in.txt") == "one two two"


@pytest.mark.parametrize("folder", ["out/a b", "$WAVECARD_SCRATCH/notes"])
def test_a_file_is_written_edited_listed_and_deleted(files, folder):
    path = f"{folder}/é.txt"
    files.write_file(path, "one two two\r\n")
    files.edit_file(path, "one", "1")
    with pytest.raises(Refused, match="occurs 2 times"):
        files.edit_file(path, "two", "2")
    assert (files.read_file(path), files.list_files(folder)) == ("1 two two\n", "é.txt")
    files.delete_file(path)
    with pytest.raises(Refused, match="No such file"):
        files.read_file(path)


def test_a_long_file_comes_in_parts(files):
    files.write_file("out/long", "a" * PAGE + "end")
    assert files.read_file("out/long").endswith(f"a\n[The file goes on. Read it with offset {PAGE}.]")
    assert files.read_file("out/long", PAGE) == "end"


def test_a_flood_of_output_keeps_both_ends(files):
    answer = files.run("echo first; yes | head -c 5000000; echo last")
    assert answer.startswith("first\n")
    assert answer.endswith("last\n\n[Exit code 0]")
    assert len(answer) < PAGE + 100


def test_a_hidden_file_in_a_mount_cannot_be_read(assignment, tmp_path):
    (data := tmp_path / "data").mkdir()
    for name in ("rows.csv", ".env"):
        (data / name).write_text(name)
    (data / "link").symlink_to(".env")
    files = Files(replace(assignment, mounts={"DATA": data}, hidden=[tmp_path, data / ".env"]))
    assert files.read_file("$DATA/rows.csv") == "rows.csv"
    for path in ("$DATA/.env", "$DATA/link"):
        with pytest.raises(Refused, match="hidden from agents"):
            files.read_file(path)


def test_what_the_sandbox_lists_can_be_read_but_not_written(assignment):
    (data := assignment.bench.parent / "data").mkdir()
    for name in ("page", ".env"):
        (data / name).write_text(name)
    (data / "link").symlink_to("../private.txt")
    files = Files(replace(assignment, listed=[data], hidden=[data / ".env"]))
    assert files.read_file(f"{data}/page") == "page"
    for name in (".env", "link"):
        with pytest.raises(Refused, match="outside the workbench"):
            files.read_file(f"{data}/{name}")
    with pytest.raises(Refused, match="outside the workbench"):
        files.write_file(f"{data}/page", "changed")
