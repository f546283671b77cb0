import pytest

from coordination.rules.cells import Cell
from coordination.rules.files import Change, digest
from workers.workbench import Draft

SOURCE = {"src/a": "a", "src/b": "b", "src/c": "c", "other": "other"}


@pytest.fixture
def collect(bench, store, work):
    def collect(command, cell=("src/**",), ignore=(), unwanted=()):
        bench.lay(store.tree(SOURCE))
        work(command)
        return bench.collect(Cell(cell), [*ignore, *unwanted], unwanted)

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
        ("ln -sf ../../other src/a", "src/a is a link"),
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


KEPT, SILENT = "kept", "silent"


@pytest.mark.parametrize(
    ("path", "cell", "ignore", "fate"),
    [
        ("src/__pycache__/a.pyc", "**", [], SILENT),
        ("src/__pycache__/a.pyc", "src/**", ["!__pycache__/"], SILENT),
        ("src/__pycache__/a.pyc", "src/__pycache__/a.pyc", [], KEPT),
        ("src/__pycache__/a.pyc", "**/__pycache__/*", [], KEPT),
        (".git/HEAD", "**", [], SILENT),
        (".pytest_cache/v/x", "out", [], SILENT),
        ("build/a/b", "**", ["build/"], "build/"),
        ("build/a/b", "build/**", ["build/"], KEPT),
        ("build/a/b", "build/**", ["/build/*"], KEPT),
        ("build/a/b", "build/**", ["build/**"], KEPT),
        ("build/a/b", "build/a/b", ["build"], KEPT),
        ("build/a/b", "build/a/c", ["build"], "build/a/b"),
        ("build/__pycache__/b", "build/**", ["build/"], SILENT),
        ("build/keep", "**", ["build/**", "!build/keep"], KEPT),
        ("report/report.pdf", "report/**", ["*.pdf", "build/"], KEPT),
        ("report/build/chart.png", "report/**", ["*.pdf", "build/"], KEPT),
        ("a/report/report.pdf", "*/report/*", ["*.pdf"], KEPT),
        ("build/chart.png", "report/**", ["*.pdf", "build/"], "build/"),
        ("report.pdf", "report/**", ["*.pdf"], "report.pdf"),
        ("report.pdf", "report.*", ["*.pdf"], KEPT),
        ("report.pdf", "**", ["*.pdf"], "report.pdf"),
        ("docs/a.md", "**/*.md", ["*", "!*/", "!*.md"], KEPT),
        ("src/a.log", "**/*.log", ["*.log"], KEPT),
        ("src/gen_a.py", "**/*.py", ["gen_*"], KEPT),
        ("build/lib/a.py", "**/*.py", ["build/"], "build/"),
        ("src/keep.log", "**", ["*.log", "!keep.log", "bad\\"], KEPT),
        ("node_modules/a.log", "**/*.log", ["*.log", "node_modules/"], "node_modules/"),
        ("src/node_modules/a/b", "src/**", ["node_modules/"], "src/node_modules/"),
        ("src/node_modules/a/b", "src/**", [], KEPT),
        ("src/node_modules/a/b", "src/node_modules/**", ["node_modules/"], KEPT),
        ("src/a.o", "src/**", ["*.o"], "src/a.o"),
        ("src/a.o", "src/*.o", ["*.o"], KEPT),
    ],
)
def test_an_ignored_path_is_kept_if_the_cell_asks_for_it_and_else_named(collect, path, cell, ignore, fate):
    draft = collect(f"mkdir -p $(dirname {path}); printf x > {path}", [cell], ignore)
    expected = {KEPT: Draft((Change(path, None, digest(b"x")),)), SILENT: Draft()}
    assert draft == expected.get(fate, Draft(left_out=[fate]))


def test_the_plans_own_patterns_hold_in_a_folder_of_the_cell(collect):
    draft = collect("mkdir src/tmp; touch src/a.aux src/tmp/b", unwanted=["*.aux", "tmp/"])
    assert draft == Draft(left_out=["src/a.aux", "src/tmp/"])


def test_a_laid_file_that_is_ignored_counts_in_the_cell_and_is_named_outside_it(collect):
    command, ignore = "echo x > src/a; rm src/b; touch src/c", ["a", "b", "c"]
    assert [change.path for change in collect(command, ["**"], ignore).changes] == ["src/a", "src/b"]
    assert collect(command, ["other"], ignore) == Draft(left_out=["src/a", "src/b"])


def test_an_empty_folder_is_not_named_and_any_other_name_can_be(collect):
    draft = collect("mkdir build; ln -s gone \"$(printf '\\377').log\"", ignore=["build/", "*.log"])
    assert draft == Draft(left_out=["\\xff.log"])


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
