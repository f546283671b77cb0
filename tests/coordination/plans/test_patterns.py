"""A plan may hold exactly the patterns that the checker can run."""

import json

import pytest

from workers.checker.texts import search

DRAFT_4 = "http://json-schema.org/draft-04/schema#"
PLACES = {
    "matches": lambda pattern: {"matches": pattern},
    "pattern": lambda pattern: {"schema": {"properties": {"name": {"pattern": pattern}}}},
    "names": lambda pattern: {"schema": {"items": {"patternProperties": {pattern: {}}}}},
    "draft 4": lambda pattern: {"schema": {"$schema": DRAFT_4, "patternProperties": {pattern: {}}}},
    "file": lambda pattern: {"schema": "schema.json"},
}


def plans(project, place, pattern):
    """The step and the keys of a plan with the pattern in a step's check, and of one in a wave check."""
    project.write({"schema.json": json.dumps({"$defs": {"name": {"pattern": pattern}}})})
    check = PLACES[place](pattern)
    return [({"checks": [check]}, {}), ({}, {"wave_checks": [check]})]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("pattern", [r"^\p{L}+$", r"(?<name>é)", r"(?<=a*)é"])
def test_a_pattern_that_the_checker_runs_is_taken(project, place, pattern):
    assert search(pattern, "é")
    for step, keys in plans(project, place, pattern):
        assert len(project.orders(step, **keys)) == 1


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("pattern", ["(", r"\p{Nonsense}", "[[:nonsense:]]", "a{100000000}", "(?au)a"])
def test_a_pattern_that_the_checker_cannot_run_is_refused(project, place, pattern):
    with pytest.raises(ValueError, match="not a regular expression"):
        search(pattern, "é")
    for step, keys in plans(project, place, pattern):
        assert "is not a regular expression" in project.refusal(step, **keys)


def test_a_property_called_pattern_is_no_pattern(project):
    schema = {"properties": {"pattern": {"type": "string"}}, "const": {"pattern": "("}}
    assert len(project.orders({"checks": [{"schema": schema}]})) == 1


def test_unevaluated_properties_take_only_the_patterns_of_re(project):
    schema = {"allOf": [{"patternProperties": {r"\p{L}": {}}}], "unevaluatedProperties": False}
    assert "Use additionalProperties" in project.refusal({"checks": [{"schema": schema}]})
