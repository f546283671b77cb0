"""A job gets a commit's files as a checkout would, and its branch has them as `git add` would."""

import os
import shutil
from dataclasses import replace

import pytest

from coordination.actions import prepare_plan
from coordination.db import store
from coordination.errors import BadInput, Refused
from coordination.plans.sources import lfs
from coordination.results.branches import export_branch
from coordination.results.exports import export
from coordination.rules.files import digest
from tests.support.plans import write_plan
from tests.support.work import committed, files_in, git, linked
from workers.validate_plan import prepare

ALL = [{"id": "all", "writes": ["**"]}]
GIT = {"source": {"git": "."}}
RULES = "*.bat text eol=crlf\n*.cs text=auto\n*.c ident\n*.rc text working-tree-encoding=UTF-16LE\n"


def snapshot(line):
    return {path: store.read(file.digest) for path, file in store.source(line.job).tree.items()}


def finish(line, files):
    line.run(files=lambda order: files)
    line.answer("accept")
    return export_branch(line.job, "result", "owner")


@pytest.mark.parametrize(("inner", "autocrlf"), [(".", "false"), ("app", "true")])
def test_files_are_converted_both_ways_as_git_does(line, inner, autocrlf):
    repo, folder = line.folder, line.folder / inner
    committed(repo, {f"{inner}/old.cs": "crlf\r\n"})  # from before the rules, so git leaves its endings
    git(repo, "config", "core.autocrlf", autocrlf)
    texts = {"run.bat": "a\nb\n", "new.cs": "a\nb\n", "id.c": "$Id$\n", "app.rc": "a\0\n\0", "plain": "a\n"}
    committed(repo, {".gitattributes": RULES} | {f"{inner}/{name}": text for name, text in texts.items()})
    for name in texts:
        (folder / name).unlink()
    git(repo, "checkout", ".")
    keys, before = {"source": {"git": inner}}, files_in(repo / ".git")
    line.submit(ALL, **keys)
    given = {name: data for name, data in snapshot(line).items() if name != ".gitattributes"}
    assert given == {name: (folder / name).read_bytes() for name in [*texts, "old.cs"]}
    assert (given["run.bat"], files_in(repo / ".git")) == (b"a\r\nb\r\n", before)

    edits = {name: data + (b"c\0\n\0" if name == "app.rc" else b"c\r\n") for name, data in given.items()}
    assert finish(line, edits | {"more.bat": b"lf\n"}).left == {}
    assert {row[:4] for row in git(repo, "diff", "--numstat", "main", "result").split("\n")} == {"1\t0\t"}
    assert export(line.job, folder, "owner").left == {}
    git(folder, "add", "more.bat", *edits)
    assert git(repo, "diff", "--cached", "result") == ""

    git(repo, "reset", "--hard", "result")
    line.submit(ALL, **keys)
    assert (line.run(), line.state()) == ([], "finished")
    with pytest.raises(Refused, match="no approved change"):
        export_branch(line.job, "again", "owner")


def test_each_writer_of_a_file_is_converted_by_the_jobs_own_rules(line):
    committed(line.folder, {"log.txt": ""})
    line.submit([{"id": "s", "each": {"n": [1, 2]}, "task": "{{ n }}", "writes": ["**"]}], **GIT)
    line.run(files=lambda order: {".gitattributes": "*.txt text\n", "log.txt": f"{order.task}\r\n"})
    finish(line, {})
    assert [git(line.folder, "cat-file", "-s", f"{ref}:log.txt") for ref in ("result~", "result")] == [
        "2",
        "2",
    ]


def test_a_file_in_the_wrong_encoding_is_named(line):
    committed(line.folder, {".gitattributes": "*.rc working-tree-encoding=UTF-16\n"})
    line.submit(ALL, **GIT)
    with pytest.raises(Refused, match=r"(?s)No branch was written.*app\.rc"):
        finish(line, {"app.rc": "plain"})


def test_no_filter_runs(line):
    committed(line.folder, {".gitattributes": "*.key filter=crypt eol=crlf\n", "a.key": "sealed\n"})
    git(line.folder, "config", "filter.crypt.smudge", "echo opened")
    line.submit(ALL, **GIT)
    assert snapshot(line)["a.key"] == b"sealed\r\n"


def test_git_sees_no_change_in_a_converted_workbench(line, work):
    committed(line.folder, {".gitattributes": RULES, "run.bat": "a\n", "id.c": "$Id$", "app.rc": "a\0"})
    command = r"git status -s; printf 'b\r\n' >> run.bat; git diff --check && git diff --numstat"
    line.submit(ALL, command=command, **GIT)
    assert store.text(work()["all"].log) == "1\t0\trun.bat\n"


@pytest.mark.skipif(
    not shutil.which("git-lfs") and not os.environ.get("CI"), reason="git-lfs is not installed"
)
def test_lfs_files_arrive_and_leave_as_their_contents(line):
    committed(repo := line.folder, {".gitattributes": "*.bin filter=lfs -text\n"})
    git(repo, "lfs", "install", "--local")
    committed(repo, {"a.bin": "Large"})
    line.submit(ALL, **GIT)
    assert snapshot(line)["a.bin"] == b"Large"
    assert finish(line, {"a.bin": "Larger", "b.bin": "New"}).left == {}
    assert git(repo, "show", "result:b.bin").startswith("version https://git-lfs")
    git(repo, "merge", "result")
    assert [(repo / name).read_text() for name in ("a.bin", "b.bin")] == ["Larger", "New"]
    assert git(repo, "status", "-s", "-uno") == ""


@pytest.mark.parametrize("kind", ["git", "path"])
def test_an_lfs_file_that_is_not_downloaded_is_refused(line, kind):
    pointer = lfs.TEXT.format(digest(b"Large"), 5)
    committed(line.folder, {".gitattributes": "*.bin filter=lfs -text\n", "a.bin": pointer})
    with pytest.raises(BadInput, match=r"Git LFS has not downloaded 'a\.bin'.*Run `git lfs"):
        line.submit(ALL, source={kind: "."})
    line.submit(ALL, source={kind: ".", "exclude": ["*.bin"]})


@pytest.fixture
def nested(line):
    committed(line.folder / "lib/deep", {"d.txt": "Deep"})
    committed(line.folder / "lib", {".gitattributes": RULES, "run.bat": "a\n", ".env": "KEY=1"})
    committed(line.folder / "absent", {"x": ""})
    linked(line.folder, {"run": "lib/run.bat"})
    committed(line.folder, {".gitattributes": RULES, "top.bat": "a\n"})
    shutil.rmtree(line.folder / "absent")
    return line.folder


def test_submodules_are_read_at_the_commit_that_is_named(line, nested):
    committed(nested / "lib/deep", {"d.txt": "Later"})
    warnings = " ".join(prepare(write_plan(nested, ALL, **GIT)).warnings)
    assert "not part of the job: 'lib/deep'." in warnings
    assert "--init --recursive`) are left out: 'absent'." in warnings
    line.submit(ALL, **GIT)
    inner = {path: data for path, data in snapshot(line).items() if path.startswith("lib/")}
    assert inner == {"lib/.gitattributes": RULES.encode(), "lib/run.bat": b"a\r\n", "lib/deep/d.txt": b"Deep"}
    left = finish(line, {"lib/run.bat": "b\r\n", "new.txt": "New"}).left
    assert left == {"lib/run.bat": "it is in the submodule lib, which is a repository of its own"}


def test_a_job_that_0_1_0_began_goes_on_as_it_was_read(line, nested, monkeypatch):
    take, source = prepare_plan.take_snapshot, store.Source
    with monkeypatch.context() as before:
        before.setattr(prepare_plan, "take_snapshot", lambda file, **keys: take(file, plain=True))
        before.setattr(store, "Source", lambda *a, **keys: replace(source(*a, **keys), plain=True))
        line.submit(ALL, **GIT)
    stored = line.job.source
    assert b"plain" not in store.read(stored)
    assert snapshot(line) == {".gitattributes": RULES.encode(), "top.bat": b"a\n"}
    assert finish(line, {"top.bat": "a\nb\n"}).left == {}
    assert (line.submit(ALL, **GIT).source, line.run()) == (stored, [])
    assert "which affects 'lib', 'run', 'top.bat'." in " ".join(
        prepare(write_plan(nested, ALL, **GIT)).warnings
    )
