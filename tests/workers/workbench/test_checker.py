import json
import os
import sys

import pytest

from coordination.plans.spec import CheckSpec
from coordination.rules.cells import Cell
from coordination.rules.files import changed
from coordination.rules.outcomes import Verdict
from coordination.rules.patterns import forbidding
from workers.checker import Terms, check
from workers.checker.texts import check_text
from workers.processes.log import Log
from workers.processes.runner import Runner, Stop

PASSED = Verdict(passed=True)
PERSON = {"type": "object", "required": ["name"], "properties": {"age": {"type": "integer"}}}
SLOW = "^(a|aa)+$"


@pytest.fixture(scope="module")
def runner():
    yield (runner := Runner(600, f"test-{os.getpid()}"))
    runner.close()


@pytest.fixture
def verdict(bench, store, work, runner):
    """Does the work, and returns what the self-check and the re-check agree on."""

    def verdict(command, *checks, cell=("out",), source=None, timeout=None, **terms):
        def shell(command):
            log, env = Log(), {"PATH": os.defpath}
            streams = {"on_stdout": log.write, "on_stderr": log.write}
            argv, stop = ["sh", "-c", command], Stop(timeout)
            return runner.run(argv, cwd=bench.path, env=env, stop=stop, sandbox=None, **streams), log.text()

        terms = Terms(Cell(cell), [CheckSpec.model_validate(each) for each in checks], **terms)
        bench.lay(tree := store.tree(source or {}))
        work(command)
        draft = bench.collect(terms.cell, [])
        first = check(bench, draft, terms, shell)
        assert bench.collect(terms.cell, []).changes == draft.changes
        bench.lay(changed(tree, draft.changes))
        assert check(bench, draft, terms, shell) == first
        return first

    return verdict


@pytest.mark.parametrize(
    ("command", "cell", "cause", "said"),
    [
        ("echo done", ["out"], "Wrote nothing", "- out"),
        ("touch out", ["out"], "Wrote nothing", "only empty files"),
        ("echo x | tee out old", ["out"], "Wrote outside its cell", "- old"),
        ("echo x > out", ["out", "second"], "Left out a file", "- second"),
        ("ln -s ../old out", ["out"], "Wrote something that an output cannot hold", "out is a link"),
        ("echo x > out; touch $(seq 100)", ["out"], "Wrote outside its cell", "and 90 more"),
    ],
)
def test_the_cell_rules_apply_without_any_check(verdict, command, cell, cause, said):
    found = verdict(command, cell=cell, source={"old": "old"})
    assert (found.passed, found.cause, found.broken) == (False, cause, False)
    assert said in found.reason


def test_deleting_is_an_output_but_passes_no_check_on_contents(verdict):
    assert verdict("rm out", source={"out": "old"}) == PASSED
    assert verdict("rm out", {"contains": ["x"]}, source={"out": "old"}).cause == "Left out a file"


def test_an_unchanged_cell_is_checked_as_it_is_where_that_is_allowed(verdict):
    terms = {"allow_unchanged": True, "source": {"out": "good", "other": "bad"}}
    assert verdict("true", {"contains": ["good"]}, **terms) == PASSED
    assert verdict("true", {"absent": ["good"]}, **terms).cause == "The output holds a forbidden text"
    assert verdict("true", cell=[], **terms) == PASSED


def test_every_failure_is_reported(verdict):
    passing = [{"contains": ["one"]}, {"absent": ["x"]}, {"matches": "^two"}, {"words": {"min": 3, "max": 3}}]
    failing = [
        {"contains": ["one", "four"]},
        {"absent": ["two"]},
        {"matches": r"\d"},
        {"matches": forbidding(r"(?i)TH\w+")},
        {"matches": forbidding("x))(?:(y")},
        {"words": {"min": 4}},
        {"words": {"max": 2}},
        {"run": "echo why; exit 1"},
    ]
    command = r"printf 'one\ntwo three' > out"
    assert verdict(command, *passing, {"run": "grep two out"}) == PASSED
    assert verdict(command, *passing, *failing).reason.split("\n\n") == [
        "out must contain:\n- `four`",
        "out must not contain:\n- `two`, on line 2",
        "Nothing in out matches `\\d`.",
        "out must have nothing that matches `(?i)TH\\w+`:\n- `three`, on line 2",
        f"Nothing in out matches `{forbidding('x))(?:(y')}`.",
        "out has 3 words, and needs at least 4.",
        "out has 3 words, and may have at most 2.",
        "The check `echo why; exit 1` failed with exit code 1. It said:\nwhy",
    ]


def test_a_check_applies_to_the_files_that_it_names(verdict):
    terms = {"cell": ["*"], "source": {"old.md": "no"}}
    command = "echo yes > a.md; echo no > b.txt"
    assert verdict(command, {"contains": ["yes"], "file": "*.md"}, **terms) == PASSED
    assert verdict(command, {"contains": ["yes"]}, **terms).reason.startswith("b.txt must")
    assert verdict(command, {"contains": ["yes"], "file": "old.md"}, **terms).reason.startswith("old.md must")
    assert verdict(command, {"contains": ["yes"], "file": "*.json"}, **terms).cause == "Left out a file"


def test_bytes_that_are_not_text_are_reported(verdict):
    found = verdict(r"printf '\211PNG\r\n\032\n\0' > out", {"absent": ["x"]})
    assert found.reason == "A check cannot read out. The byte 0x89 is not utf-8 text."


@pytest.mark.parametrize(
    "spec",
    [
        {"matches": SLOW[1:].replace("$", "x?$")},
        {"schema": {"additionalProperties": {"pattern": SLOW}}},
        {"schema": {"additionalProperties": False, "patternProperties": {SLOW: {}}}},
    ],
)
def test_a_pattern_cannot_hang_the_worker(verdict, monkeypatch, spec):
    monkeypatch.setattr("workers.checker.texts.REGEX_SECONDS", 0.05)
    text = json.dumps({"a" * 80 + "!": "a" * 80 + "!"})
    assert verdict(f"echo '{text}' > out", spec).cause == "A pattern took too long"


@pytest.mark.parametrize(
    ("text", "cause", "said"),
    [
        ('{"name": "x", "age": 3}', "", ""),
        (
            '{"name": "x", "age": "3"}',
            "The output does not match the schema",
            "$.age: '3' is not of type 'integer'",
        ),
        ("{}", "The output does not match the schema", "'name' is a required property"),
        ('{"age": NaN}', "The output is not valid JSON", "JSON has no NaN"),
        ("Sure!", "The output is not valid JSON", "line 1 column 1"),
        pytest.param("[" * 100_000, "The output is nested too deeply", "out is", id="deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_schema_failure_names_the_field(verdict, text, cause, said):
    found = verdict(f"echo '{text}' > out", {"schema": PERSON})
    assert (found.passed, found.cause) == (not cause, cause)
    assert said in found.reason


def test_json_lines_are_checked_one_by_one(verdict):
    found = verdict("""printf '{"name": 1}\\n{}\\n' > a.jsonl""", {"schema": PERSON}, cell=["a.jsonl"])
    assert found.reason.endswith("schema:\n- line 2, $: 'name' is a required property")


@pytest.mark.parametrize(
    "head",
    [{}, {"$id": "http://127.0.0.1:1/s/main.json"}, {"$schema": "http://json-schema.org/draft-07/schema#"}],
)
def test_a_schema_may_refer_to_a_file_beside_it(verdict, head):
    main = head | {"items": {"$ref": "#/definitions/one"}, "definitions": {"one": {"$ref": "a person.json"}}}
    source = {"s/main.json": json.dumps(main), "s/a person.json": json.dumps(PERSON)}
    found = verdict("echo '[{}]' > out", {"schema": "./s/main.json"}, source=source)
    assert "$[0]: 'name' is a required property" in found.reason


@pytest.mark.parametrize(
    ("schema", "said"),
    [
        (None, "s.json is not among the order's files"),
        ("{", "s.json is not valid JSON"),
        ('{"type": "text"}', "s.json is not valid at $.type"),
        ('{"pattern": "("}', "'(' is not a regular expression"),
        ('{"$ref": "http://127.0.0.1:1/s.json"}', "nothing is fetched"),
        ('{"$ref": "../cache/x"}', "is not among the order's files"),
        ('{"title": "words", "$ref": "#/title"}', "cannot be applied"),
        ('{"$ref": "#/nowhere"}', "does not exist"),
    ],
)
def test_a_bad_schema_is_a_broken_set_up(verdict, schema, said):
    found = verdict("""echo '"x"' > out""", {"schema": "s.json"}, source=schema and {"s.json": schema})
    assert (found.passed, found.broken) == (False, True)
    assert said in found.reason


def test_a_schema_that_the_order_should_have_written_is_its_own_failure(verdict):
    found = verdict("echo 1 > out", {"schema": "s.json", "file": "out"}, cell=["out", "s.json"])
    assert (found.cause, found.broken) == ("Left out a file", False)


def test_a_glob_does_not_let_an_order_loosen_its_schema(verdict):
    source = {"s.json": json.dumps(PERSON)}
    found = verdict(
        "echo {} | tee out s.json", {"schema": "s.json", "file": "out"}, cell=["*"], source=source
    )
    assert found.cause == "The output does not match the schema"


@pytest.mark.parametrize(
    ("cell", "cause"), [("*", "Changed a file that its checks use"), ("out", "Wrote outside its cell")]
)
@pytest.mark.parametrize("tampering", ["echo true > judge.sh", "rm judge.sh"])
def test_an_order_cannot_rewrite_its_own_checker(verdict, cell, cause, tampering):
    terms = {"cell": [cell], "source": {"judge.sh": "echo the real one; false"}, "guarded": ["judge.sh"]}
    found = verdict(f"echo x > out; {tampering}", {"run": "sh judge.sh"}, **terms)
    assert found.cause == cause
    assert "- judge.sh" in found.reason
    assert "the real one" in found.reason


def test_a_cell_that_names_its_checker_may_change_it(verdict):
    terms = {"cell": ["judge.sh"], "source": {"judge.sh": "false"}, "guarded": ["judge.sh"]}
    assert verdict("echo true > judge.sh", {"run": "sh judge.sh"}, **terms) == PASSED


@pytest.mark.parametrize(
    ("run", "command", "cell", "broken"),
    [
        ("no-such-linter out", "echo x > out", "out", True),
        ("no-such-linter out", "echo x > out", "**", True),
        ("./absent.sh", "echo x > out", "out", True),
        (f"{sys.executable} absent.py", "echo x > out", "out", True),
        ("./plain.sh", "echo x > out", "**", True),
        ("sh plain.sh", "echo no-such-linter > out", "**", True),
        ("./out", "true", "out", False),
        ("./out", "echo true > out", "out", False),
        ('"$PWD/bin/tool"', "echo x > out", "**", False),
        (f"{sys.executable} out", "true", "out", False),
        ("sh out", "echo no-such-tool > out", "out", False),
        ('eval "$(cat out)"', "echo no-such-tool > out", "out", False),
        ("./out", "echo '#!/usr/bin/env no-such-tool' > out; chmod +x out", "out", False),
        ("sh out", "echo exit 127 > out", "out", False),
    ],
)
def test_a_missing_program_is_a_broken_set_up_unless_it_is_the_orders(verdict, run, command, cell, broken):
    terms = {"source": {"plain.sh": "no-such-linter"}, "guarded": ["plain.sh"]}
    found = verdict(command, {"run": run}, cell=[cell], **terms)
    assert (found.passed, found.broken, "Install it" in found.reason) == (False, broken, broken)


def test_a_check_that_is_stopped_fails_and_says_so(verdict):
    found = verdict("echo x > out", {"run": "sleep 120"}, timeout=0.05)
    assert (found.passed, found.cause) == (False, "The check `sleep 120` ran out of time")


def test_a_long_output_keeps_both_ends(verdict):
    found = verdict("echo x > out", {"run": "seq 100000; false"})
    assert found.cause == "The check `seq 100000; false` failed"
    assert "said:\n1\n2\n" in found.reason
    assert found.reason.endswith("99999\n100000")
    assert len(found.reason) < 5000


def test_the_file_of_a_run_check_must_exist(verdict):
    assert verdict("echo x > out", {"run": "true", "file": "out"}) == PASSED
    assert verdict("echo x > out", {"run": "true", "file": "other"}).cause == "Left out a file"


@pytest.mark.parametrize(
    ("check", "passes"),
    [
        ({"contains": ["T\u00fcr"]}, True),
        ({"contains": ["Tu\u0308r"]}, True),
        ({"matches": "^T[\u00e4\u00fc]r$"}, True),
        ({"absent": ["T\u00fcr"]}, False),
        ({"absent": ["\u0308"]}, False),
    ],
)
def test_a_letter_is_found_although_its_accent_is_separate(check, passes):
    assert (not list(check_text(CheckSpec(**check), "out", "Tu\u0308r"))) == passes
