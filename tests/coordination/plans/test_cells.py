from fnmatch import fnmatchcase
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coordination.rules.cells import Cell, Index, check_path, escape, is_literal, show

seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)

NAMES = ["a", "b", "ab", "ba", "aa", "aba"]
PATHS = ["/".join(names) for depth in (1, 2, 3, 4) for names in product(NAMES, repeat=depth)]
parts = st.sampled_from(["a", "b", "ab", "*", "a*", "*a", "*b*", "a*a", "**"])
patterns = st.lists(parts, min_size=1, max_size=3).map("/".join)


def matches(pattern, path):
    """The plain, slow definition, over lists of names."""
    if not pattern or not path:
        return not pattern and not path
    if pattern[0] == "**":
        return len(pattern) == 1 or matches(pattern[1:], path) or matches(pattern, path[1:])
    return fnmatchcase(path[0], pattern[0]) and matches(pattern[1:], path[1:])


@seeded
@given(patterns)
def test_a_cell_covers_what_the_definition_says(pattern):
    expected = [path for path in PATHS if matches(pattern.split("/"), path.split("/"))]
    assert Cell([pattern]).select(dict.fromkeys(PATHS)) == sorted(expected)


@seeded
@given(patterns, patterns)
def test_cells_overlap_exactly_when_they_share_a_path_or_one_is_the_others_folder(one, other):
    shared = Cell([other]).select(Cell([one]).select(PATHS))
    nested = any(is_literal(a) and b.startswith(a + "/") for a, b in [(one, other), (other, one)])
    assert Cell([one]).overlaps(Cell([other])) == bool(shared or nested)


@seeded
@given(st.lists(patterns, max_size=12), patterns)
def test_the_index_finds_the_last_value_of_every_overlapping_pattern(stored, wanted):
    index = Index()
    for number, pattern in enumerate(stored):
        index.put(pattern, number)
    last = {pattern: number for number, pattern in enumerate(stored)}
    expected = [number for pattern, number in last.items() if Cell([pattern]).overlaps(Cell([wanted]))]
    assert sorted(index.overlapping(wanted)) == sorted(expected)


@seeded
@given(st.text("a*\\[]?.\né", min_size=1))
def test_escaped_text_matches_only_itself(text):
    assert is_literal(escape(text))
    assert show(escape(text)) == text
    assert Cell([escape(text)]).literals == [text]
    assert Cell([escape(text) + "/*"]).select([f"{text}/x", f"{text}a/x", text]) == [f"{text}/x"]


def test_only_a_literal_names_a_path():
    cell = Cell(["**/*.py", "pages/[id].tsx"])
    assert cell.covers("check.py")
    assert not cell.names("check.py")
    assert cell.names("pages/[id].tsx")
    assert not cell.covers("pages/i.tsx")


def test_patterns_full_of_stars_are_decided():
    for pattern, path in [("*a" * 60 + "*b", "a" * 250), ("**/a/" * 60 + "b", "a/" * 250 + "a")]:
        assert not Cell([pattern]).covers(path)
        assert not Cell([pattern]).overlaps(Cell([path]))


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("", "empty"),
        ("/etc/passwd", "absolute"),
        ("a/../../b", "'..'"),
        ("a\0b", "NUL"),
        ("a//b", "empty"),
        ("./a", "empty or '.'"),
        ("sub/.GIT/config", "inside .git"),
        ("é" * 128, "255 bytes"),
        ("a/" * 1024 + "a", "2048 bytes"),
        ("\udcff", "UTF-8"),
    ],
)
def test_a_bad_path_is_refused_with_its_cause(path, cause):
    with pytest.raises(ValueError, match=cause):
        check_path(path)
