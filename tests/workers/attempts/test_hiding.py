"""What a real agent, in the sandbox, can read of its job's source."""

import os

import pytest

from coordination.db import store
from coordination.plans.sources import private
from coordination.plans.sources.private import Finder, Private
from tests.coordination.plans.conftest import Project
from tests.support.work import committed, git
from workers.processes import landlock

sandboxed = pytest.mark.skipif(landlock.abi() < 3, reason="needs Landlock 3 (Linux 6.2)")

LOOK = {"id": "look", "allow_unchanged": True}


def write(folder, *paths):
    Project(folder).write({path: f"{path}\n" for path in paths})


def said(attempt):
    return store.text(attempt.log).splitlines()


@sandboxed
def test_private_files_are_hidden_wherever_and_whenever_they_were_made(line, work, tmp_path):
    secret = [".env.production", "a/b/new.pem", "build/.env", "venv/.env", "venv/key.pem", "venv/lib/a/.env"]
    secret += ["later/a", "node_modules/a/.env", ".env/.env"]
    plain = ["a/b/open.txt", "venv/lib/certifi/cacert.pem", ".env/bin/python"]
    write(line.folder, "venv/pyvenv.cfg", ".env/pyvenv.cfg", *plain)
    command = (
        f"cd {line.folder}; cat {' '.join(secret + plain)} .env.link {tmp_path}/target 2>/dev/null; true"
    )
    steps, source = [LOOK, LOOK | {"id": "again", "needs": ["look"]}], {"exclude": ["**/*.pem", "later"]}
    line.submit(steps, {".gitignore": "build/\nnode_modules/"}, command=command, source=source)
    assert said(work()["look"]) == plain

    write(line.folder, *secret, "../target")
    (line.folder / ".env.link").symlink_to(tmp_path / "target")
    line.answer("accept")
    assert said(work()["again"]) == plain


@sandboxed
@pytest.mark.parametrize("layout", ["root", "folder", "inner", "worktree", "shared", "bare", "nested"])
def test_no_repository_gives_a_private_file_away(line, work, tmp_path, layout):
    repo = line.folder / "repo"
    committed(repo, {"app/key.pem": "Secret", "app/a.txt": "A"})
    git(repo, "worktree", "add", tmp_path / "worktree")
    git(repo, "clone", "--shared", ".", tmp_path / "shared")
    git(repo, "clone", "--bare", "--no-local", ".", tmp_path / "bare")
    sources = {
        "root": {"git": "repo"},
        "folder": {"path": "repo/app"},
        "inner": {"git": "repo/app"},
        "nested": {},
    }
    source = sources.get(layout, {"git": str(tmp_path / layout)}) | {"exclude": ["**/*.pem"]}
    holder = tmp_path / "bare" if layout == "bare" else repo / ".git"
    command = f"find {holder}/objects -type f -exec cat {{}} + 2>/dev/null | wc -c; cat $(find . -name a.txt)"
    line.submit([LOOK], command=command, source=source)
    assert said(work()["look"]) == ["0", "A"]


@sandboxed
def test_a_checkout_with_nothing_private_can_be_handed_to_agents(line, work):
    committed(line.folder, {"a.txt": "A"})
    agent = {"command": f"cd {line.folder}; git log --format=%s; touch new", "writable": ["."]}
    line.submit([LOOK], agents={"script": agent})
    assert said(work()["look"]) == ["Start"]


@sandboxed
def test_agents_go_on_using_an_excluded_folder_that_they_write_to_or_that_is_mounted(line, work):
    command = f"cd {line.folder}; echo x > out/$WAVECARD_VAR_N.log; cat out/*.log data/a"
    keys = {"source": {"exclude": ["out", "data"]}, "mounts": {"data": "data"}}
    step = LOOK | {"each": {"n": {"range": 2}}, "task": "{{ n }}"}
    line.submit([step], agents={"script": {"command": command, "writable": ["out"]}}, **keys)
    write(line.folder, "data/a")
    assert said(work()["look/2"]) == ["x", "x", "data/a"]


def test_a_second_search_lists_only_the_folders_that_changed(tmp_path, monkeypatch):
    write(tmp_path, "a/one", "b/c/two")
    finder, listed, scandir = Finder(tmp_path, Private([]), lambda folder: False), [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    finder.find()
    finder.find()
    assert len(listed) == 8  # these folders are too new for their times to be trusted

    monkeypatch.setattr(private, "CLOCK_TICK", 0)
    finder.find()
    listed.clear()
    assert (finder.find().private, listed) == ([], [])
    before = (tmp_path / "b/c").stat().st_ctime_ns
    while (tmp_path / "b/c").stat().st_ctime_ns == before:
        (tmp_path / "b/c/.env").unlink(missing_ok=True)
        write(tmp_path, "b/c/.env")
    assert (finder.find().private, listed) == (["b/c/.env"], [f"{tmp_path}/b/c/"])
