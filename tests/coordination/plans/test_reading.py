import json
import re
import subprocess
import sys

import jsonschema
import pytest
from ruamel.yaml import YAML

from coordination.plans.errors import PlanError
from coordination.plans.reading import PlanFile, read_plan
from coordination.plans.schema import plan_schema
from coordination.plans.spec import Plan
from coordination.plans.writing import as_yaml
from tests.coordination.plans.conftest import AGENTS
from tests.support.paths import ROOT

DOCS = ROOT / "docs"
STEP = AGENTS + "steps:\n  - id: s\n    task: Work.\n    writes: out.md\n"  # five lines
BOMB = "a0: &a0 [lol, lol]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("", 1, "empty"),
        ("- a\n", 1, "must be a mapping"),
        (AGENTS, 1, "'steps' is missing"),
        (STEP + "    chekcs: []\n", 6, "Unknown key 'chekcs'. Did you mean 'checks'?"),
        (STEP + "    agent: scirpt\n", 6, "Did you mean 'script'?"),
        (STEP + "    task: Again.\n", 6, "'task' is on line 4 already"),
        (STEP + "    timeout: soon\n", 6, "90s, 10m or 2h"),
        (STEP + "    attempts: 0\n", 6, "greater than or equal to 1"),
        (STEP + "    reads:\n      - {{ page }}\n", 7, "needs quotes"),
        (STEP + "    reads: {{ page }}/x\n", 6, "needs quotes"),
        (STEP + "    reads: [*.md]\n", 6, "glob in quotes"),
        ("name:\xa0a\n" + STEP, 1, "no-break space"),
        (STEP + "\treads: a\n", 6, "tab"),
        (STEP + '    reads: "a\\0"\n', 6, "NUL"),
        (STEP + '    reads: "\\ud800"\n', 6, "surrogate"),
        (STEP + '    reads: "\\UFFFFFFFF"\n', 6, "not YAML"),
        (STEP + "    reads: \x07\n", 6, "U+0007"),
        (STEP + "    checks:\n      - run: ! grep TODO out.md\n", 7, "leading '!'"),
        (STEP + "    checks:\n      - {run: a, contains: b}\n", 7, "has run and contains"),
        (STEP + "    checks:\n      - schema: {type: objekt}\n", 7, "not a JSON Schema"),
        (STEP + '    checks:\n      - schema: {const: "\\0"}\n', 7, "NUL"),
        (STEP + "    checks:\n      - words: {min: 9, max: 1}\n", 7, "min is more than max"),
        (STEP + "    each:\n      n: []\n", 7, "must not be empty"),
        (STEP + "    each:\n      n:\n        range: 3\n        kee: a\n", 9, "Did you mean 'key'?"),
        (STEP + "    each:\n      n: {range: 3, key: a}\n", 7, "key is only for rows"),
        (STEP + "    each:\n      my-var: [a]\n", 7, "cannot name a variable"),
        (STEP + "  - {id: s, task: a, writes: b}\n", 6, "earlier step"),
        (STEP + "  - {id: a/b, task: a, writes: b}\n", 6, "cannot be a name"),
        (STEP + "  - {id: t, task: a}\n", 6, "allow_unchanged"),
        (STEP + "budget: .nan\n", 6, "a number"),
        (STEP + "budget: inf\n", 6, "finite"),
        (STEP + "version: 2\n", 6, "must be 1"),
        (STEP + "name: ..\n", 6, "cannot be a name"),
        (STEP + "env:\n  WAVECARD_HOME: x\n", 7, "Wavecard's own"),
        (STEP + "source: {path: a, git: b}\n", 6, "does not go with git"),
        (STEP + "---\n" + STEP, 7, "second document"),
        (STEP.replace("./work", "a, model: b"), 1, "does not go with command"),
        (STEP.replace("command: ./work", "model: sonnet"), 1, "provider"),
        (STEP.replace("./work", "a, args: b"), 1, "only for a preset"),
        (STEP.replace("}}", "}, other: {preset: codex}}"), 3, "one of script, other"),
        pytest.param(BOMB, 7, "5 MB", id="alias bomb"),
        pytest.param("a: " + "[" * 5000, 1, "nested", id="deep"),
        pytest.param("#" * 6_000_000, 1, "5 MB", id="large"),
        ("a: &a [*a]\n", 1, "no anchor"),
        (b"name: caf\0\1\2\n", 1, "Save the plan as UTF-8"),
    ],
)
def test_a_bad_plan_is_refused_with_its_line_and_cause(project, text, line, cause):
    with pytest.raises(PlanError) as caught:
        project.read(text)
    assert str(caught.value).startswith(f"{project.folder}/plan.yaml:{line}: ")
    assert cause in caught.value.problems[0].cause


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('{\n"a": 1\n"b": 2}', 3, "not JSON"),
        ('{\n\t"slots": 1,\n\t"slots": 2}', 3, "already"),
        ("[" * 9999, 1, "nested"),
    ],
    ids=["comma", "twice", "deep"],
)
def test_a_bad_json_plan_has_a_line_too(project, text, line, cause):
    with pytest.raises(PlanError, match=f"plan.json:{line}: .*{cause}"):
        project.read(text, "plan.json")


def test_a_missing_plan_is_named(tmp_path):
    with pytest.raises(PlanError, match=r"gone\.yaml: The plan cannot be read"):
        read_plan(tmp_path / "gone.yaml")


@pytest.mark.parametrize("name", ["plan.yaml", "plan.json"])
def test_values_stay_as_typed_but_a_schema_has_real_types(project, name):
    plan = project.read(
        """{"agents": {"a": {"command": true}}, "env": {"V": 3.10, "N": null}, "sample": {"seed": 1e3},
        "budget": null, "steps": [{"id": 1, "task": "\\ud83d\\ude00", "writes": "a",
        "each": {"v": [3.10, false, null]},
        "checks": [{"contains": 1.50}, {"schema": {"maximum": 1.50, "enum": [true, null, "1"]}}]}]}""",
        name,
    ).plan
    (step,) = plan.steps
    assert (plan.env, plan.sample.seed, plan.budget) == ({"V": "3.10", "N": "null"}, "1e3", None)
    assert (step.id, step.agent, step.task, step.each) == ("1", "a", "😀", {"v": ["3.10", "false", "null"]})
    assert [check.dump() for check in step.checks] == [
        {"contains": ["1.50"]},
        {"schema": {"maximum": 1.5, "enum": [True, None, "1"]}},
    ]


def test_yaml_words_anchors_and_times_are_understood(project):
    plan = project.read(
        AGENTS + "timeout: 1h30m\nsample: {max: 2}\nsteps:\n"
        "- &base {id: a, task: t, writes: w, timeout: 90s, each: {lang: [no, 007, ~]}}\n"
        "- {<<: *base, id: b}\n"
    ).plan
    assert (plan.timeout, plan.sample.min) == (5400, 2)
    assert [(step.id, step.timeout, step.each) for step in plan.steps] == [
        (name, 90, {"lang": ["no", "007", "~"]}) for name in "ab"
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_plan_reads_the_same_however_it_was_saved(project, encoding):
    text = STEP.replace("Work.", "|\n      Crème\n      \tbrûlée")
    saved = text.replace("id: s", "id:\ts\t").replace("steps:", "\t\nsteps:").replace("\n", "\r\n")
    assert project.read(saved.encode(encoding)).plan == project.read(text).plan


def test_a_plan_in_a_legacy_encoding_is_read_with_a_warning(project):
    file = project.read(STEP.replace("Work.", "Write about Dvořák.").encode("cp1250"))
    assert file.plan.steps[0].task == "Write about Dvořák."
    (warning,) = file.warnings
    assert "cp1250, which gives 'Dvořák'. Save the plan as UTF-8." in warning


@pytest.mark.parametrize(("stem", "name"), [("My plan (2)", "My-plan-2"), ("हिन्दी", "हिन्दी"), ("?#", "job")])
def test_any_file_name_gives_a_job_name(project, stem, name):
    assert project.read(STEP, f"{stem}.yaml").name == name


def test_a_stored_plan_reads_back_equal_even_with_its_keys_sorted(project):
    each = {"z": ["1"], "a": {"rows": "t.csv", "from": "t", "delimiter": "tab"}}
    file = project.plan({"each": each, "checks": [{"schema": {"const": None}}]}, source={"git": "."})
    stored = PlanFile(
        Plan.model_validate(json.loads(json.dumps(file.plan.dump(), sort_keys=True))), file.path
    )
    assert (stored, stored.digest) == (file, file.digest)
    assert list(stored.plan.steps[0].each) == ["z", "a"]
    assert str(stored.error(("steps", 0), "Wrong.")) == f"{file.path}: Wrong."


def test_the_spec_imports_nothing_heavy():
    code = "import sys, coordination.plans.spec; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"django", "jinja2", "jsonschema", "openpyxl", "ruamel"} & set(modules)


def test_an_extra_body_has_real_types_also_after_being_written_back(project):
    plan = project.read(
        "agents: {a: {model: 'vllm:m', settings: {extra_body: {k: 4, id: '4', kw: {think: false}}}}}\n"
        "steps: [{id: s, task: Work., writes: out.md}]"
    ).plan
    assert plan.agents["a"].settings.extra_body == {"k": 4, "id": "4", "kw": {"think": False}}
    assert project.read(as_yaml(plan)).plan.agents == plan.agents


def test_the_published_schema_is_current():
    assert json.loads((DOCS / "plan.schema.json").read_text()) == json.loads(plan_schema())


def test_the_reference_plan_is_valid_for_the_reader_and_for_the_schema(project):
    text = re.findall(r"```yaml\n(.*?)```", (DOCS / "plan.md").read_text(), re.DOTALL)[0]
    project.write({"docs/intro.md": "Hello", "glossary.schema.json": "{}"})
    assert len(project.expand(project.read(text)).orders) == 4
    data, schema = YAML(typ="safe").load(text), json.loads(plan_schema())
    jsonschema.validate(data, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(data | {"slots": 0}, schema)
