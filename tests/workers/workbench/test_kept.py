import os
import subprocess

import pytest

from workers.workbench import setups
from workers.workbench.keeping import Keeper

MAKE = """mkdir -p lib/deps/a/x lib/deps/b/x lib/deps/empty; cd lib/deps
    echo 1 > a/x/index; echo 2 > b/x/index; echo "$PWD" > where; ln -s "$PWD/a" link; mkfifo pipe
    touch -d 2020-01-01 a/x/index b/x/index; chmod +x where; chmod 555 b"""


def slot_in(folder, name):
    (folder / name / "1/bench").mkdir(parents=True)
    return folder / name / "1"


def state(slot):
    def content(path):
        return (
            os.readlink(path)
            if path.is_symlink()
            else path.is_file() and (path.read_text(), path.stat().st_mtime)
        )

    return {path: (path.lstat().st_mode, content(path)) for path in (slot / "bench").rglob("*")}


@pytest.fixture
def lend(tmp_path):
    first = slot_in(tmp_path, "maker")
    subprocess.run(MAKE, shell=True, cwd=first / "bench", check=True)
    made = setups.Setup(tmp_path / "setups", "key")
    made.store(Keeper(first / "bench", {}, tmp_path / "source").keep([first / "bench/lib/deps"], made.files))
    made.release()

    def lend(name):
        setup, slot = setups.Setup(tmp_path / "setups", "key"), slot_in(tmp_path, name)
        setup.lend(setup.original(), slot)
        setup.copy.put_in()
        return setup, slot

    return lend


@pytest.mark.parametrize(
    "damage",
    [
        "echo 3 > a/x/index; touch -r b/x/index a/x/index",
        "mv a c; mv b a; mv c b",
        "rm -r a link empty; mkdir link; touch a new",
        "mv a ..; ln -s ../a a",
        "chmod 0 a/x; chmod -x where",
        "rm -r ../deps",
        "cd ..; mv deps gone; ln -s gone deps",
        "cd ../..; mv lib gone; ln -s gone lib",
    ],
)
def test_a_copy_is_mended(lend, damage):
    setup, slot = lend("worker")
    before = state(slot)
    subprocess.run(damage, shell=True, cwd=slot / "bench/lib/deps", check=True)
    setup.copy.take_out()
    subprocess.run("rm -rf ./*", shell=True, cwd=slot / "bench", check=True)  # as laying does
    setup.copy.put_in()
    assert state(slot) == before
    setup.release()


def test_a_copy_that_was_cut_short_is_finished(lend, tmp_path):
    (whole, first), cut = lend("one"), setups.Setup(tmp_path / "setups", "key")
    cut.lend(cut.original(), second := slot_in(tmp_path, "two"))
    unreadable = cut.files / "0/b/x/index"
    unreadable.rename(aside := tmp_path / "aside")
    os.mkfifo(unreadable)
    with pytest.raises(OSError, match="named pipe"):
        cut.copy.put_in()
    aside.replace(unreadable)
    cut.copy.put_in()
    assert {p.relative_to(second) for p in state(second)} == {p.relative_to(first) for p in state(first)}
    whole.release()
    cut.release()


def test_a_copy_serves_the_next_process_under_its_own_path(lend):
    setup, slot = lend("one")
    inode = (slot / "bench/lib/deps/b/x/index").stat().st_ino
    (slot / "bench/lib/deps/a/x/index").write_text("3")
    setup.release()
    setup, slot = lend("two")
    deps = slot / "bench/lib/deps"
    assert (deps / "b/x/index").stat().st_ino == inode
    assert ((deps / "where").read_text(), (deps / "link/x/index").read_text()) == (f"{deps}\n", "1\n")
    assert (deps / "link").readlink() == deps / "a"
    setup.release()


def test_only_set_ups_that_nobody_holds_are_deleted_and_the_oldest_first(tmp_path):
    held, *others = (setups.Setup(tmp_path, key) for key in "abcd")
    for age, each in enumerate(others):
        each.release()
        os.utime(each.folder / "held", (100 - age, 100 - age))
    setups.delete_unused(tmp_path, spared=1)
    assert sorted(path.name for path in tmp_path.iterdir() if path.is_dir()) == ["a", "b"]
    held.release()
