"""No export replaces a file that the job never saw."""

import pytest

from coordination.actions import steering
from coordination.db import store
from coordination.errors import Refused
from coordination.plans.sources import private
from coordination.results.branches import export_branch
from coordination.results.exports import NEVER_SEEN, export
from tests.support.plans import write_plan
from tests.support.work import committed, git
from workers.validate_plan import prepare

ALL = [{"id": "all", "writes": ["**"]}]
GIT = {"source": {"git": ".", "exclude": ["keys/secret.pem"]}}
FILES = {"a.txt": "A", ".env": "KEY=1", ".env.example": "KEY=", "keys/secret.pem": "Secret"}


@pytest.fixture
def repo(line):
    line.folder.mkdir(exist_ok=True)
    (line.folder / "link").symlink_to("../a.txt")
    committed(line.folder, FILES)
    return line.folder


def finish(line, files, **keys):
    line.submit(ALL, **GIT | keys)
    line.run(files=lambda order: files)
    line.answer("accept")


def test_a_committed_template_is_part_of_the_job_and_can_be_edited(line, repo):
    finish(line, {".env.example": "KEY=\nMORE="})
    assert sorted(store.source(line.job).tree) == [".env.example", "a.txt"]
    assert export_branch(line.job, "result", "owner").left == {}
    assert git(repo, "show", "result:.env.example") == "KEY=\nMORE="
    assert export(line.job, repo, "owner").written == [".env.example"]


def test_a_template_stays_out_if_it_is_excluded_or_not_from_a_commit(line, repo):
    for source in [".", {"git": ".", "exclude": [".env.example"]}]:
        assert ".env.example" not in prepare(write_plan(repo, ALL, source=source)).source.tree


def test_a_job_that_began_without_a_template_redoes_nothing_and_does_not_replace_it(line, repo, monkeypatch):
    with monkeypatch.context() as before:
        before.setattr(private, "TEMPLATES", set())  # as in 0.1.0
        finish(line, {".env.example": "NEW=", "b.txt": "B"})
    stored = line.job.source
    assert line.submit(ALL, **GIT).source == stored
    assert export_branch(line.job, "result", "owner").left == {".env.example": NEVER_SEEN}

    git(repo, "merge", "result")
    line.submit(ALL, **GIT)
    assert (line.run(), line.state()) == ([], "finished")
    assert "began without '.env.example'" in " ".join(prepare(write_plan(repo, ALL, **GIT)).warnings)

    (repo / ".env.example").write_text("CHANGED=")
    git(repo, "commit", "-m", "Change the template", ".env.example")
    assert ".env.example" in prepare(write_plan(repo, ALL, **GIT)).source.tree


@pytest.mark.parametrize("path", [".env", "keys/secret.pem", "link", "keys", "link/inner", ".env/inner"])
def test_a_branch_and_a_folder_leave_what_the_snapshot_left_out(line, repo, path):
    finish(line, {path: "New", "b.txt": "B"})
    assert list(export_branch(line.job, "result", "owner").left) == [path]
    assert git(repo, "diff", "--name-status", "main", "result") == "A\tb.txt"
    assert list(export(line.job, repo, "owner").left) == [path]
    assert git(repo, "diff", "--name-only") == ""


def test_no_branch_is_written_if_nothing_else_is_left(line, repo):
    finish(line, {".env": "New"})
    with pytest.raises(Refused, match=f"No branch was written. 1 file left untouched:\n  .env: {NEVER_SEEN}"):
        export_branch(line.job, "result", "owner")
    assert git(repo, "branch", "--list", "result") == ""


def test_a_result_that_was_kept_through_a_commit_does_not_undo_it(line, repo):
    finish(line, {"a.txt": "The job's", "b.txt": "B"})
    (repo / "a.txt").write_text("Mine")
    git(repo, "commit", "-m", "Edit", "a.txt")
    line.submit(ALL, keep=["all"], **GIT)
    assert export_branch(line.job, "result", "owner").left == {"a.txt": NEVER_SEEN}
    assert git(repo, "show", "result:a.txt") == "Mine"


def test_the_jobs_own_merged_result_is_replaced_by_its_next_one(line, repo):
    finish(line, {"a.txt": "First", "b.txt": "First"})
    export_branch(line.job, "result", "owner")
    git(repo, "merge", "result")
    steering.steer_orders(line.job, [line.order("all")], "retry", "owner")
    finish(line, {"a.txt": "Second", "b.txt": "Second"})
    assert export_branch(line.job, "result", "owner").left == {}
    assert git(repo, "show", "result:a.txt", "result:b.txt") == "SecondSecond"


def test_an_ignored_file_in_the_source_is_not_replaced_in_place(line):
    line.submit(ALL, {".gitignore": "*.pdf", "a.pdf": "Mine"})
    line.run(files=lambda order: {"a.pdf": "The job's"})
    line.answer("accept")
    assert export(line.job, line.folder, "owner").left == {"a.pdf": NEVER_SEEN}
    assert (line.folder / "a.pdf").read_text() == "Mine"
