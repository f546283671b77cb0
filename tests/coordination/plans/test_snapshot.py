import os
import subprocess

import pytest

from coordination.errors import Refused
from coordination.plans.snapshot import take_snapshot
from coordination.rules import limits
from coordination.rules.files import File, digest
from coordination.rules.gitignore import Gitignore


def git(project, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(command, cwd=project.folder, env=environment, text=True).strip()


def commit(project, files):
    project.write(files)
    git(project, "init", "-q")
    git(project, "add", "-f", *files)
    git(project, "commit", "-qm", "Add files")
    return git(project, "rev-parse", "HEAD")


def state(folder):
    return {
        path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()
    }


def test_private_files_are_left_out_and_hidden(project):
    private = [".env", "app/.env.local", "build/.env", "keys/a/b", "top.pem"]
    foreign = [".git/config", "py/pyvenv.cfg", "py/lib.py", "home/db", "app/__pycache__/a.pyc"]
    project.write(dict.fromkeys([*private, *foreign, "app/run.sh"], "x") | {".gitignore": "build/"})
    (project.folder / "app/run.sh").chmod(0o755)
    file = project.plan(source={"exclude": ["keys/**", "*.pem", "typo"]})
    snapshot = take_snapshot(file, [project.folder / "home"])
    assert snapshot.tree == {".gitignore": File(digest(b"build/")), "app/run.sh": File(digest(b"x"), True)}
    hidden = [".env", "app/.env.local", "build/.env", "keys", "top.pem"]
    assert snapshot.hidden == [str(project.folder / path) for path in hidden]
    assert snapshot.warnings == ["exclude: 'typo' matches nothing. Globs start at the source's root."]


def test_nested_gitignore_files_mean_what_they_mean_to_git(project):
    names = ["a.log", "keep.log", "top", "x/top", "out/a", "x/out/a", "x/y.tmp", "y.tmp", "#a", "b.md"]
    paths = [f"{folder}{name}" for folder in ["", "sub/", "[o]dd/", "other/"] for name in names]
    nested = "# note\r\n!keep.log\r\n/top\r\nout/\r\nx/*.tmp\r\n\\#a\r\n!\r\n"
    project.write(dict.fromkeys(paths, ""))
    project.write({".gitignore": "*.log\nplan.json\n", "sub/.gitignore": nested, "[o]dd/.gitignore": nested})
    snapshot = take_snapshot(project.plan(ignore="*.cache"))
    git(project, "init", "-q")
    assert sorted(snapshot.tree) == sorted(git(project, "ls-files", "-o", "--exclude-standard").split("\n"))
    ignored = filter(Gitignore(snapshot.ignore).ignores, [*paths, "x/a.cache"])
    assert set(ignored) == {*paths, "x/a.cache"} - snapshot.tree.keys()


def test_links_pipes_and_unstorable_names_are_left_out_with_a_warning(project, tmp_path):
    project.write({"a": "", "../outside/secret": "", "bad\udcff": ""})
    (project.folder / "folder").symlink_to(tmp_path / "outside")
    (project.folder / ".gitignore").symlink_to(tmp_path / "outside/secret")
    os.mkfifo(project.folder / "pipe")
    snapshot = take_snapshot(project.plan())
    assert list(snapshot.tree) == ["a"]
    assert snapshot.warnings == [
        "Files where the path is not valid UTF-8 are left out: 'bad\\udcff'.",
        "Pipes, sockets and devices are left out: 'pipe'.",
        "Symbolic links that lead out of the source, or in a circle, are left out: '.gitignore', 'folder'.",
    ]


def test_a_file_that_changed_since_the_snapshot_is_refused(project):
    project.write({"a": "one", "b": "two"})
    snapshot = take_snapshot(project.plan())
    project.write({"a": "new"})
    assert snapshot.read(digest(b"two")) == b"two"
    with pytest.raises(Refused, match="'a' changed"):
        snapshot.read(digest(b"one"))


@pytest.mark.parametrize(
    ("limit", "cause"), [("FILE_BYTES", "a file"), ("SNAPSHOT_FILES", "1 files"), ("SNAPSHOT_BYTES", "GB")]
)
def test_a_source_over_a_limit_is_refused(project, monkeypatch, limit, cause):
    project.write({"a": "one", "b": "two"})
    monkeypatch.setattr(limits, limit, 1)
    assert cause in project.refusal()


def test_a_git_source_is_the_commit_and_the_repository_is_untouched(project):
    first = commit(
        project, {"app/a é.py": "one", "app/.env": "", "app/.gitignore": "*.log", "app/a.log": "", "b": ""}
    )
    commit(project, {"app/a é.py": "two"})
    project.write({"app/a é.py": "edited", "app/new.py": "", "b": "edited"})
    project.write({"app/fix/.wavecard-take/take.json": "", "app/fix/a é.py": ""})
    os.utime(project.folder / "app/a.log", (1, 1))  # a plain `git status` would now rewrite the index
    file = project.plan(source={"git": "app", "ref": "HEAD~1"})
    before = state(project.folder)
    snapshot = take_snapshot(file)
    contents = {path: snapshot.read(file.digest) for path, file in snapshot.tree.items()}
    assert contents == {".gitignore": b"*.log", "a é.py": b"one", "a.log": b""}
    assert (snapshot.commit, snapshot.prefix, snapshot.ignore) == (first, "app", ["__pycache__/", "*.log"])
    assert snapshot.hidden == [str(project.folder / "app/.env")]
    assert snapshot.warnings == ["Uncommitted changes are not part of the job: 'a é.py', 'new.py'."]
    assert state(project.folder) == before


def test_a_source_that_is_not_there_is_refused(project):
    assert "is not a folder" in project.refusal(source="gone")
    assert "git cannot read" in project.refusal(source={"git": "."})
    commit(project, {"a": ""})
    assert "no commit '--all'" in project.refusal(source={"git": ".", "ref": "--all"})
