import os
import sys
from pathlib import PurePath

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from coordination.errors import Refused
from coordination.rules.cells import Cell
from workers.workbench import Workbench, empty

SOURCE = {"a.txt": "aaa", "run.sh": "#!/bin/sh", "docs/größe 1.md": "one", "docs/deep/b.md": "two"}
ENDLESS = f'{sys.executable} -c \'import os\nfor _ in range(1100): os.mkdir("deep"); os.chdir("deep")\''


def state(root):
    return {
        str(path.relative_to(root)): (
            path.lstat().st_mode,
            path.is_file() and (path.read_bytes(), path.stat().st_nlink),
        )
        for path in [root, *root.rglob("*")]
    }


@pytest.mark.parametrize(
    "mess",
    [
        "echo more >> a.txt; rm run.sh; echo new > new",
        "mkdir -p empty/inner docs/__pycache__; touch docs/__pycache__/x.pyc",
        "chmod 755 a.txt; chmod 644 run.sh; chmod 777 docs",
        "mkdir -p shut/inner; touch shut/inner/x; chmod 0 shut/inner shut docs/deep docs a.txt .",
        "rm a.txt; mkfifo a.txt pipe",
        "rm a.txt; mkdir a.txt; rm -r docs; touch docs",
        "rm -r a.txt docs; ln -s ../outside/kept a.txt; ln -s ../outside docs; ln -s ../outside link",
        "rm a.txt; ln ../outside/kept a.txt",
        "ln a.txt ../alias",
        "cp -p a.txt ../copy; printf bbb > a.txt; touch -r ../copy a.txt",
        "mv docs/deep inner; mv docs outer; mv inner docs; mv outer docs/deep",
        "cd ..; rm -r bench; ln -s outside bench",
        "cd ..; rm -r bench; touch bench",
        "cd ..; rm -r bench",
        "touch \"$(printf '\\377')\"",
        ENDLESS,
    ],
)
def test_nothing_of_an_earlier_attempt_survives(bench, store, work, tmp_path, mess):
    (outside := tmp_path / "outside").mkdir(0o700)
    (outside / "kept").write_text("kept")
    untouched = state(outside)
    bench.lay(tree := store.tree(SOURCE))
    clean = state(bench.path)

    work(mess)
    bench.lay(tree)

    assert state(bench.path) == clean
    assert state(outside) == untouched


def test_only_what_differs_is_touched(bench, store):
    bench.lay(store.tree(SOURCE))
    before = (bench.path / "a.txt").stat().st_ctime_ns
    bench.lay(store.tree(texts := {"a.txt": "aaa", "run.sh": "plain", "docs": "a file now", "new/c": "c"}))
    assert {path: found[1][0].decode() for path, found in state(bench.path).items() if found[1]} == texts
    assert (bench.path / "a.txt").stat().st_ctime_ns == before
    assert not os.access(bench.path / "run.sh", os.X_OK)


def test_an_edit_within_one_clock_tick_is_seen(bench, store, work, monkeypatch):
    for module in ("workers.workbench", "workers.workbench.folders"):
        monkeypatch.setattr(f"{module}.stamp", lambda status: (7, 7, status.st_ino))
    monkeypatch.setattr("workers.workbench.clock", lambda folder: 7)
    bench.lay(tree := store.tree(SOURCE))
    work("printf bbb > a.txt")
    assert bench.collect(Cell([]), []).strays == ["a.txt"]
    bench.lay(tree)
    assert (bench.path / "a.txt").read_text() == "aaa"


def test_a_new_workbench_takes_over_a_used_folder(bench, store, work):
    bench.lay(tree := store.tree(SOURCE))
    clean = state(bench.path)
    work("printf bbb > a.txt; touch new")
    Workbench(bench.path, bench.cache).lay(tree)
    assert state(bench.path) == clean


@pytest.mark.parametrize(("paths", "said"), [(["a", "a/b"], "a is both"), (["../a"], "not lie inside")])
def test_a_tree_that_no_folder_can_hold_is_refused(bench, store, paths, said):
    with pytest.raises(Refused, match=said):
        bench.lay(store.tree(dict.fromkeys(paths, "text")))


def test_emptying_leaves_a_private_folder_and_follows_no_link(bench, work, tmp_path):
    (kept := tmp_path / "kept").touch()
    empty(bench.path)
    work(f"ln -s .. up; {ENDLESS}; chmod 0 deep/deep deep .")
    empty(bench.path)
    assert state(bench.path) == {".": (0o40700, False)}
    assert kept.exists()


TREES = st.dictionaries(
    st.sampled_from(["a", "a/a", "a/b", "a/b/c", "b", "b/a"]), st.sampled_from(["x", "y", "#!"])
)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(TREES)
def test_any_tree_can_follow_any_other_even_a_refused_one(bench, store, texts):
    if any(path.startswith(f"{other}/") for path in texts for other in texts):
        with pytest.raises(Refused):
            bench.lay(store.tree(texts))
        return
    bench.lay(store.tree(texts))
    found = state(bench.path)
    assert {path: file[0].decode() for path, (_, file) in found.items() if file} == texts
    assert found.keys() == {
        ".",
        *texts,
        *(str(folder) for path in texts for folder in PurePath(path).parents),
    }
