import pytest

from coordination.actions import steering
from coordination.actions.answers import answer
from coordination.errors import BadInput, Refused
from coordination.results.branches import export_branch
from tests.support.plans import step
from tests.support.work import committed, files_in, git

GIT = {"source": {"git": "."}}
QUEUE = {"id": "log", "each": {"n": {"range": 3}}, "task": "Add {{ n }}.", "writes": ["log.txt"]}


@pytest.fixture
def repo(line):
    committed(line.folder, {"log.txt": "start\n", "old.txt": "Old\n", ".env": "KEY=1\n"})
    return line.folder


def finish(line, steps, files=None, **keys):
    line.submit(steps, **GIT | keys)
    line.run(files=files and (lambda order: files))
    line.answer("accept")


def export(line, name="result"):
    return export_branch(line.job, name, "owner")


def test_commits_follow_their_bases_and_nothing_else_is_touched(line, repo):
    line.submit([step("last", needs=["log"]), QUEUE], attempts=1, **GIT)
    line.run(failing=["log/1"])
    line.answer("failure")
    while line.run():
        for item in line.items("accept"):
            answer(item.pk, "yes", "owner")
    start = git(repo, "rev-parse", "HEAD")
    git(repo, "commit", "--allow-empty", "-m", "Later")
    (repo / "old.txt").write_text("Staged")
    git(repo, "add", "old.txt")
    (repo / "log.txt").write_text("Not staged")
    before = files_in(repo)

    assert export(line).commits == 4
    after = files_in(repo)
    assert before.items() <= after.items()
    new = {path for path in after.keys() - before.keys() if not path.startswith(".git/objects/")}
    assert new == {".git/refs/heads/result", ".git/logs/refs/heads/result"}
    assert git(repo, "log", "--reverse", "--format=%s", "result").split() == [
        "Start",
        "log/2",
        "log/3",
        "log/1",
        "last",
    ]
    assert git(repo, "rev-parse", "result~4") == start
    assert git(repo, "show", "result:log.txt").split() == ["start", "log/2", "log/3", "log/1"]
    assert git(repo, "diff", "--name-only", start, "result").split() == ["last.txt", "log.txt"]
    git(repo, "fsck", "--strict")


def test_deletions_and_awkward_names_arrive_under_the_sources_folder(line):
    committed(line.folder, {"top.txt": "Top", "pkg/old": "Old"})
    name = 'old/"é" \\ \nD x'
    finish(line, [{"id": "all", "writes": ["**"]}], {"old": None, name: "done\n"}, source={"git": "pkg"})
    export(line)
    assert git(line.folder, "ls-tree", "-rz", "--name-only", "result").split("\0") == [
        f"pkg/{name}",
        "top.txt",
        "",
    ]


def test_a_branch_is_repeatable_and_moves_only_while_it_is_as_the_job_left_it(line, repo):
    finish(line, [step("a")])
    assert [export(line).moved, export(line).moved, export(line, "copy").moved] == [True, False, True]
    assert git(repo, "rev-parse", "copy") == git(repo, "rev-parse", "result")
    steering.steer_orders(line.job, [line.order("a")], "retry", "owner")
    finish(line, [step("a")], {"a.txt": "Better"})
    export(line)
    assert git(repo, "show", "result:a.txt") == "Better"

    git(repo, "branch", "mine")
    git(repo, "switch", "result")
    git(repo, "commit", "--allow-empty", "-m", "By hand")
    git(repo, "switch", "copy")
    refs = git(repo, "for-each-ref")
    for name, why in {"result": "exists", "mine": "exists", "copy": "checked out", "main/x": "main"}.items():
        with pytest.raises(Refused, match=why):
            export(line, name)
    git(repo, "switch", "mine")
    with pytest.raises(Refused, match="exists"):  # switching away would not help
        export(line, "mine")
    assert git(repo, "for-each-ref") == refs


def test_merging_the_branch_and_running_again_redoes_nothing(line, repo):
    finish(line, [QUEUE])
    export(line)
    git(repo, "merge", "result")
    line.submit([QUEUE], **GIT)
    assert (line.run(), line.state()) == ([], "finished")
    with pytest.raises(Refused, match="no approved change that the commit"):
        export(line)
    finish(line, [QUEUE, step("more")])
    export(line)
    assert git(repo, "log", "--format=%s", "main..result") == "more"


def test_a_branch_asked_for_before_approval_says_what_to_do(line, repo):
    line.submit([step("a")], **GIT)
    line.run()
    with pytest.raises(Refused, match="Answer its card first"):
        export(line)


def test_a_job_of_a_folder_gets_its_branch_from_a_git_source_with_nothing_redone(line, repo):
    line.submit([QUEUE])
    line.run()
    line.answer("accept")
    with pytest.raises(BadInput, match="Add that and run the plan again"):
        export(line)

    line.submit([QUEUE], **GIT)

    assert (line.run(), export(line).commits) == ([], 3)


def test_a_bad_name_a_folder_source_and_a_job_without_results_are_refused(line, repo):
    line.submit([step("a")], **GIT)
    with pytest.raises(Refused, match="Nothing of job is approved yet"):
        export(line)
    for name in ("", "a b", "--force", "HEAD", "@{-1}", "../x"):
        with pytest.raises(BadInput, match="not a name"):
            export(line, name)
    line.submit([step("a")], name="plain")
    with pytest.raises(BadInput, match="needs a job whose plan has"):
        export(line)
