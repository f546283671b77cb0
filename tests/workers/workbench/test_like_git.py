"""Ignore rules mean what they mean to git, in a folder source and in a workbench."""

import os
import random
import subprocess

import pytest

from coordination.plans.snapshot import take_snapshot
from coordination.rules.cells import Cell
from tests.coordination.plans.conftest import Project

CASES = int(os.environ.get("WAVECARD_TEST_IGNORES", 50))
FOLDERS = ["docs", "build", "a", "[x]", "é", "b c"]
FILES = ["a.md", "b.md", "a.log", "ab", "B1", "é.md", "#a", "!a", "a ", "a\\", "a*", "Icon\r", "a\nb", "a\t"]
GLOBS = [
    *("*", "*", "**", "**", "***", "*.md", "*.log", "a*", "a.*", "?", "??", "?.md", "??.md", "*b*", "**.md"),
    *(
        "[ab]*",
        "[!a]*",
        "[^a].md",
        "[a-c]",
        "[b-a].md",
        "[[:upper:]]*",
        "*[[:digit:]]",
        "[[:no:]]",
        "[a",
        "[]a]",
    ),
    *(r"\#a", r"\!a", r"a\ ", r"a\\", r"a\*", r"\[x]", r"\a", ""),
]


def random_line(draw):
    names = [
        draw.choice(draw.choice([FOLDERS, FILES, GLOBS, GLOBS])) for _ in range(draw.choice([1, 1, 2, 3]))
    ]
    start, end = (
        draw.choice(["", "", "", "!", "!", "/", "!/"]),
        draw.choice(["", "", "", "/", "/", "  ", "/ "]),
    )
    return start + "/".join(names) + end + draw.choice(["\n", "\n", "\r\n"])


def random_case(seed):
    """Some paths, and .gitignore files among them."""
    draw = random.Random(seed)
    folders = ["".join(f"{name}/" for name in draw.choices(FOLDERS, k=draw.randint(1, 3))) for _ in range(5)]
    paths = {folder + name for folder in ["", *folders] for name in draw.sample(FILES, 6)}
    ruled = ["", *folders[:1], *(folder.partition("/")[0] + "/" for folder in folders[:3])]
    rules = {f"{at}.gitignore": "".join(random_line(draw) for _ in range(draw.randint(1, 6))) for at in ruled}
    return sorted(paths), rules


NAMED = {
    "only markdown": (["docs/a.md", "docs/a.txt", "a.md"], {".gitignore": "*\n!*/\n!*.md\n"}),
    "no way back": (["a/b/keep", "a/x"], {".gitignore": "a/\n!a/b/keep\n!keep", "a/.gitignore": "!x"}),
    "one way back": (["a/b/keep", "a/b/x", "a/x"], {".gitignore": "/a/*\n!/a/b/\n/a/b/*\n!keep"}),
    "a folder, not its files": (["a/b/x.log", "a/y"], {".gitignore": "*.log\n!a/\n!b"}),
    "slashes": (["a/b", "a/c", "a/d", "e/f"], {".gitignore": "a\\/b\na//c\n//a/d\ne\\/\ne//"}),
    "line ends": (["Icon", "Icon\r", "b", "c"], {".gitignore": "\ufeffc\nIcon\r\r\nb\r"}),
}


@pytest.mark.parametrize("case", [*NAMED, *range(CASES)])
def test_a_source_and_a_workbench_hold_what_git_lists(case, tmp_path, bench):
    paths, rules = NAMED.get(case) or random_case(case)
    project = Project(tmp_path.resolve() / "project")
    source = Project(project.folder / "source")
    source.write(dict.fromkeys(paths, "x") | rules)
    listed = subprocess.run(
        ["sh", "-c", "git init -q --template= && git ls-files -z --others --exclude-standard"],
        cwd=source.folder,
        env={"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"},
        capture_output=True,
        check=True,
    )
    kept = set(listed.stdout.decode().split("\0")[:-1])

    snapshot = take_snapshot(project.plan(source="source"))
    assert snapshot.tree.keys() == kept, rules

    bench.lay({})
    Project(bench.path).write(dict.fromkeys([*paths, *rules], "x"))
    for cell in map(Cell, [[], ["**"], ["docs/**", "build/**"]]):
        draft = bench.collect(cell, snapshot.ignore)
        counted = {*draft.strays, *(change.path for change in draft.changes)}
        folders = tuple(path for path in draft.left_out if path.endswith("/"))
        for path in [*paths, *rules]:
            assert (path in counted) != (path in draft.left_out or path.startswith(folders)), (path, rules)
            if not cell.covers(path):
                assert (path in counted) == (path in kept), (path, rules)
            elif path in kept or cell.patterns != ["**"]:
                assert path in counted, (path, rules)
