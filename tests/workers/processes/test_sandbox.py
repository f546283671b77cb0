import os
import sys
from dataclasses import replace

import pytest

from tests.workers.processes.conftest import ENV
from workers.processes import landlock
from workers.processes.runner import Sandbox

pytestmark = pytest.mark.skipif(landlock.abi() < 3, reason="needs Landlock 3 (Linux 6.2)")

FILES = ["home/db", "home/other/draft", "home/brief", "home/bench/old", "source/.env", "source/page", "loose"]


@pytest.fixture
def sandbox(tmp_path):
    for name in FILES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "home/scratch").mkdir()
    (tmp_path / "shortcut").symlink_to(tmp_path / "home")
    return Sandbox(
        writable=[tmp_path / "home/bench", tmp_path / "home/scratch", tmp_path / "missing"],
        readable=[tmp_path / "home/brief"],
        hidden=[tmp_path / "home", tmp_path / "source/.env"],
    )


@pytest.fixture
def inside(sh, sandbox, tmp_path):
    def inside(command, **changes):
        env = ENV | {"T": str(tmp_path), "PYTHON": sys.executable, "LC_ALL": "C"}
        return sh(command, cwd=tmp_path / "home/bench", env=env, sandbox=replace(sandbox, **changes))

    return inside


@pytest.mark.parametrize(
    "command",
    [
        "echo a > old && mkdir -p a/b && mv old a/b && rm -r a",
        "cp /bin/true mine && ./mine",
        """$PYTHON -c 'import os; os.rename("old", "../scratch/a"); os.link("../scratch/a", "b")'""",
        "cat ../brief $T/source/page $T/loose /etc/passwd /proc/self/environ",
        "echo > /dev/null && echo > /dev/stdout && cat /dev/stdin && head -c 0 /dev/urandom",
        "$PYTHON -c 'import multiprocessing, os; multiprocessing.Lock(); os.openpty()'",
        "sleep 120 & kill $!",
        "ls $T/home && chmod 600 $T/loose",  # what docs/security.md says is not stopped
    ],
)
def test_ordinary_work_is_allowed(inside, command):
    ran = inside(command)
    assert (ran.exit.code, ran.err) == (0, "")


@pytest.mark.parametrize(
    "command",
    [
        "cat ../db",
        "cat ../other/draft",
        "cat $T/source/.env",
        "cat $T/shortcut/db",
        "ln -s ../db link && cat link",
        "ln ../db link",
        "ln $T/source/page link",
        "echo x >> $T/source/page",
        "echo x > ../brief",
        "echo x > $T/new",
        "rm $T/loose",
        "mv $T/source/page .",
        "mv $T/home/bench $T/home/moved",
        """$PYTHON -c 'import os; os.truncate("../db", 0)'""",
    ],
)
def test_reading_what_is_hidden_and_writing_outside_are_refused(inside, tmp_path, command):
    ran = inside(command)
    assert "Permission denied" in ran.err or "cross-device" in ran.err
    assert [(tmp_path / name).read_text() for name in FILES] == FILES


def test_a_writable_folder_does_not_expose_what_is_hidden_in_it(inside, tmp_path):
    script = "cd $T; echo x > source/page; cat home/db source/.env; rm -f home/db source/.env; mv home away"
    assert inside(script, writable=[tmp_path]).out == ""
    contents = [(tmp_path / name).read_text() for name in ("source/page", "source/.env", "home/db")]
    assert contents == ["x\n", "source/.env", "home/db"]


def test_a_path_is_hidden_also_when_named_through_a_link(inside, tmp_path):
    assert inside("cat ../db ../brief", hidden=[tmp_path / "shortcut"]).out == "home/brief"


def test_each_command_gets_the_rights_of_the_files_as_they_are_now(inside, tmp_path):
    assert inside("cat $T/loose").out == "loose"
    (tmp_path / "later").write_text("later")
    (tmp_path / "home/scratch").rename(tmp_path / "home/former")
    (tmp_path / "home/scratch").mkdir()
    inside("cat $T/later > ../scratch/copy; touch ../former/new")
    assert (tmp_path / "home/scratch/copy").read_text() == "later"
    assert not (tmp_path / "home/former/new").exists()


def test_the_environments_of_the_worker_and_the_supervisor_cannot_be_read(inside):
    ran = inside(f"cat /proc/{os.getpid()}/environ /proc/$PPID/environ")
    assert (ran.out, ran.err.count("Permission denied")) == ("", 2)


@pytest.mark.skipif(landlock.abi() < 6, reason="needs Landlock 6 (Linux 6.12)")
def test_the_worker_and_the_supervisor_cannot_be_signalled(inside):
    assert inside(f"kill -CONT {os.getpid()}; kill -CONT $PPID").err.count("not permitted") == 2
