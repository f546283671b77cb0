import pytest

from coordination.rules.cells import Cell
from coordination.rules.files import Change, digest
from workers.workbench import Draft

SOURCE = {"src/a": "a", "src/b": "b", "src/c": "c", "other": "other"}


@pytest.fixture
def collect(bench, store, work):
    def collect(command, cell=("src/**",), ignore=()):
        bench.lay(store.tree(SOURCE))
        work(command)
        return bench.collect(Cell(cell), ignore)

    return collect


def test_a_draft_holds_edits_deletions_modes_and_new_files(collect, bench):
    a, b, c, new = (digest(text) for text in (b"a", b"b", b"c", b"new"))
    draft = collect("printf new | tee src/a src/d; rm src/b; chmod +x src/c")
    assert draft == Draft(
        (
            Change("src/a", a, new),
            Change("src/b", b, None),
            Change("src/c", c, c, True),
            Change("src/d", None, new),
        )
    )
    assert bench.cache.read(new) == b"new"


def test_the_same_bytes_again_and_empty_folders_are_no_change(collect):
    assert collect("printf other > other; touch src/a; mkdir empty") == Draft()


def test_changes_outside_the_cell_are_strays(collect):
    draft = collect("rm other; echo x > src/b; chmod +x src/c; touch new", cell=["src/a"])
    assert draft == Draft(strays=["new", "other", "src/b", "src/c"])


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("ln -sf ../other src/a", "src/a is a link"),
        ("mkfifo src/pipe", "src/pipe is a special file"),
        ("dd if=/dev/null of=src/big bs=1 seek=67108865", "src/big is over the limit of 64 MB"),
        ("touch \"src/$(printf '\\377')\"", "src/\\xff cannot be kept: the path is not valid UTF-8"),
        ("chmod 0 src/a", "src/a cannot be read"),
        ("chmod 0 src", "src/ cannot be read"),
        ("mkdir -p src" + "/d" * 101, "folders deep"),
        ("cd ..; mv bench moved; ln -s moved bench", "The workbench cannot be read"),
    ],
)
def test_what_no_output_can_hold_is_a_problem(collect, command, said):
    draft = collect(command)
    [problem] = draft.problems
    assert said in problem
    assert draft.changes == ()


def test_an_output_over_the_limit_is_one_problem(collect, monkeypatch):
    monkeypatch.setattr("coordination.rules.limits.OUTPUT_BYTES", 2**20)
    draft = collect("head -c 600000 /dev/zero | tee src/a src/b > src/c")
    assert draft.problems == ["The output is over the limit of 1 MB."]


@pytest.mark.parametrize(
    ("path", "cell", "ignore", "counts"),
    [
        ("src/__pycache__/a.pyc", "**", [], False),
        ("src/__pycache__/a.pyc", "src/**", ["!__pycache__/"], False),
        ("src/__pycache__/a.pyc", "src/__pycache__/a.pyc", [], True),
        ("src/__pycache__/a.pyc", "**/__pycache__/*", [], True),
        (".git/HEAD", "**", [], False),
        (".pytest_cache/v/x", "out", [], False),
        ("build/a/b", "**", ["build/"], False),
        ("build/a/b", "build/**", ["build/"], True),
        ("build/a/b", "build/**", ["/build/*"], True),
        ("build/a/b", "build/**", ["build/**"], True),
        ("build/a/b", "build/a/b", ["build"], True),
        ("build/a/b", "build/a/c", ["build"], False),
        ("build/__pycache__/b", "build/**", ["build/"], False),
        ("build/keep", "**", ["build/**", "!build/keep"], True),
        ("src/a.log", "src/**", ["*.log"], False),
        ("src/a.log", "**/*.log", ["*.log"], True),
        ("src/keep.log", "src/**", ["*.log", "!keep.log", "bad\\"], True),
        ("node_modules/a.log", "**/*.log", ["*.log", "node_modules/"], False),
    ],
)
def test_an_ignored_path_counts_only_if_the_cell_names_it(collect, path, cell, ignore, counts):
    draft = collect(f"mkdir -p $(dirname {path}); printf x > {path}", [cell], ignore)
    assert draft == Draft((Change(path, None, digest(b"x")),) if counts else ())


def test_a_file_and_a_folder_may_take_each_others_place(collect):
    draft = collect("rm -r src other; mkdir other; printf x | tee src other/x", cell=["**"])
    kept = {change.path: bool(change.after) for change in draft.changes}
    assert kept == {
        "other": False,
        "other/x": True,
        "src": True,
        "src/a": False,
        "src/b": False,
        "src/c": False,
    }
