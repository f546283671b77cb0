from math import prod
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coordination.plans.errors import PlanError
from coordination.plans.expand import expand, expand_step, guarded_by
from coordination.plans.expanding.variables import spread
from coordination.plans.reading import PlanFile
from coordination.plans.spec import Plan
from coordination.plans.spec.values import variable_name
from coordination.rules.files import File, digest
from tests.coordination.plans.conftest import AGENTS

seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)
ONE = {"v": ["a"]}


def test_variables_are_multiplied_in_the_order_of_the_plan(project):
    project.write({"docs/b.md": "", "docs/x/[id] 日本*.md": "", "docs/old/c.md": "", "docs/d.txt": ""})
    each = {"page": {"files": "./docs/**/*.md", "exclude": "docs/old"}, "n": {"range": 2}}
    orders = project.orders(
        {"each": each, "task": "{{ page }} {{ n + 1 }} {% {#", "writes": "{{ n }}/{{ page }}"}
    )
    assert [(order.id, order.task, order.writes) for order in orders] == [
        ("s/docs/b.md/1", "docs/b.md 2 {% {#", ["1/docs/b.md"]),
        ("s/docs/b.md/2", "docs/b.md 3 {% {#", ["2/docs/b.md"]),
        ("s/docs/x/[id] 日本*.md/1", "docs/x/[id] 日本*.md 2 {% {#", ["1/docs/x/[id] 日本\\*.md"]),
        ("s/docs/x/[id] 日本*.md/2", "docs/x/[id] 日本*.md 3 {% {#", ["2/docs/x/[id] 日本\\*.md"]),
    ]


@seeded
@given(st.lists(st.sets(st.integers(0, 7)), min_size=1, max_size=8), st.randoms(use_true_random=False))
def test_a_wave_is_one_past_the_highest_that_it_needs(graph, random):
    needs = {f"s{n}": [f"s{need}" for need in sorted(wanted) if need < n] for n, wanted in enumerate(graph)}
    steps = [
        {"id": name, "task": "t", "writes": name, "each": ONE}
        | {"needs": [need + random.choice(["", "/a"]) for need in wanted]}
        for name, wanted in needs.items()
    ]
    random.shuffle(steps)
    plan = Plan.model_validate({"agents": {"a": {"command": "x"}}, "steps": steps})
    expansion = expand(PlanFile(plan, Path("/plan.yaml")), {}, {}.get)
    waves = {order.step: order.wave for order in expansion.orders}
    assert list(waves) == [step["id"] for step in steps]
    assert waves == {name: 1 + max(map(waves.get, wanted), default=0) for name, wanted in needs.items()}
    for step, order in zip(expansion.steps, expansion.orders, strict=True):
        assert sorted(step.needs + [need.removesuffix("/a") for need in order.needs]) == needs[step.id]


@seeded
@given(st.lists(st.integers(1, 9), max_size=3), st.integers(1, 12))
def test_a_pilot_has_its_size_or_is_left_out(sizes, wanted):
    chosen = spread(sizes, wanted)
    assert len(chosen) == (wanted if wanted < prod(sizes) else 0)
    assert chosen <= set(range(prod(sizes)))


def test_a_pilot_is_spread_across_every_variable(project):
    orders = project.orders({"each": {"n": {"range": 100}, "lang": ["de", "fr", "no"]}, "pilot": 4})
    assert [order.id for order in orders if order.pilot] == ["s/1/de", "s/26/fr", "s/51/no", "s/76/de"]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([{"needs": "s"}], "cycle: s needs s"),
        ([{"id": "a", "needs": "b"}, {"id": "b", "needs": "c"}, {"id": "c", "needs": "a"}], "a needs b"),
        ([{"id": "first"}, {"needs": "frist"}], "Did you mean 'first'?"),
        ([{"id": "t", "each": ONE}, {"needs": "t/b"}], "no order 't/b'. Did you mean 't/a'?"),
        ([{"each": ONE, "needs": "{{ v }}"}], "starts with a step's id"),
        ([{"each": {"page": ["a"]}, "task": "{{ pgae }}"}], "Did you mean 'page'?"),
        ([{"each": {"a": ["x/y", "x"], "b": ["z", "y/z"]}}], "Two orders would have the id 's/x/y/z'"),
        ([{"each": {"a": ["x" * 3000]}}], "over 2,048 bytes"),
        ([{"each": {"a": {"range": 10**9}, "b": {"range": 10**9}}}], "at most 200,000 orders"),
        ([{"id": name, "each": {"a": {"range": 150_000}}} for name in "ab"], "would have 300,000"),
        ([{"each": {"a": {"files": "*.md"}}}], "did you mean '**/*.md'?"),
        ([{"each": {"a": {"files": "../*"}}}], "'..'"),
        ([{"each": {"a": {"rows": "docs/b.md"}}}], "Did you mean 'docs/a.md'?"),
        ([{"writes": "/etc/passwd"}], "absolute"),
        ([{"writes": ".git/"}], "inside .git"),
        ([{"writes": "docs/**.md"}], "** stands alone"),
        ([{"each": ONE, "writes": "out\\{{ v }}"}], "Separate folders with '/'"),
        ([{"each": {"v": ["../x"]}, "writes": "out/{{ v }}"}], "'..'"),
        ([{"each": {"v": [""]}, "writes": "out/{{ v }}"}], "empty"),
        ([{"each": {"v": [""]}, "writes": "out/*{{ v }}*"}], "blank value"),
        ([{"each": {"v": ["docs"]}, "writes": "{{ v }}"}], "is a folder"),
        ([{"id": "t", "writes": "t.md"}, {"reads": "t.md"}], "Does this step need 't'?"),
        ([{"each": ONE, "checks": {"run": "cat {{v}}"}}], '"$WAVECARD_VAR_V"'),
        ([{"checks": {"matches": "("}}], "not a regular expression"),
        ([{"checks": {"schema": "gone.json"}}], "'gone.json' is not in the source"),
        ([{"checks": {"schema": "docs/a.md"}}], "docs/a.md:1: This is not JSON"),
    ],
)
def test_a_plan_that_cannot_be_expanded_is_refused(project, steps, cause):
    project.write({"docs/a.md": "A"})
    assert cause in project.refusal(*steps)


def test_a_mistake_in_one_order_names_the_line_and_the_order(project):
    text = AGENTS + "steps:\n- id: s\n  task: t\n  each: {v: [a, ..]}\n  writes:\n  - ok\n  - '{{ v }}/x'\n"
    with pytest.raises(PlanError, match=r"plan\.yaml:8: .*\(In the order 's/\.\.'\.\)"):
        project.expand(project.read(text))


def test_commands_wave_checks_and_replies_are_checked(project):
    agents = {"a": {"command": "echo {{ row.sku }}"}}
    assert "$WAVECARD_VAR_ROW_SKU" in project.refusal({"each": {"row": ["a"]}}, agents=agents)
    assert project.orders({}, agents=agents)  # not a variable of the step, so the command's own business
    assert "no file 'gone.json'" in project.refusal({}, wave_checks={"schema": "gone.json"})
    assert "exactly one" in project.refusal({"writes": "*.md"}, agents={"a": {"model": "a:b", "tools": []}})


@pytest.mark.parametrize(
    ("column", "name"),
    [(None, "WAVECARD_VAR_ROW"), ("Größe (cm)", "WAVECARD_VAR_ROW_GROSSE_CM"), ("名前", "")],
)
def test_a_column_has_an_ascii_name_in_the_environment_or_none(column, name):
    assert variable_name("row", column) == name


def test_a_folder_means_everything_in_it(project):
    project.write({"docs/a.md": "", "src/x/a.py": ""})
    first, second = project.orders(
        {"id": "t", "writes": ["out/", "src", "./a.txt"]},
        {"needs": "t", "reads": ["docs", "out", "a.txt", "."]},
    )
    assert first.writes == ["out/**", "src/**", "a.txt"]
    assert second.reads == ["docs/**", "out/**", "a.txt", "**"]


def test_an_order_may_read_only_what_its_own_needs_write(project):
    each = {"v": ["a", "b"]}
    steps = [
        {"id": "root", "writes": "root.md"},
        {"id": "t", "each": each, "needs": "root", "writes": "{{ v }}.md"},
        {"id": "u", "each": each, "needs": "t/{{ v }}"},
    ]
    last = {"each": each, "needs": "u/{{ v }}"}
    assert project.orders(*steps, last | {"reads": ["{{ v }}.md", "root.md"]})[-1].reads == [
        "b.md",
        "root.md",
    ]
    assert "In the order 's/b'" in project.refusal(*steps, last | {"reads": "a.md"})


def test_checks_are_filled_in_but_for_commands_and_blanks(project):
    checks = [
        {"contains": ["{{ v }}", "x"], "file": "{{ v }}.md"},
        {"matches": "^{{ v }}$"},
        {"absent": "{{ v }}"},
        {"run": "echo {{ .Id }}"},
    ]
    starred, blank = project.orders({"each": {"v": ["a*", ""]}, "checks": checks})
    assert starred.checks == [
        {"contains": ["a*", "x"], "file": "a\\*.md"},
        {"matches": "^a\\*$"},
        {"absent": ["a*"]},
        checks[3],
    ]
    assert blank.checks == [{"contains": ["x"], "file": ".md"}, {"matches": "^$"}, checks[3]]


def test_the_files_that_checks_name_are_guarded():
    named = ["a.py", "b c.sh", "conf.toml", "inner.py", "s.json", "t/test.py"]
    run = "python ./a.py&&sh 'b c.sh' --config=conf.toml t/test.py::one; sh -c 'python inner.py' t"
    tree = dict.fromkeys([*named, "other.py", "t/other.py"], File("0"))
    assert guarded_by([{"run": run}, {"run": "echo '"}, {"schema": "./s.json"}], tree) == named


def test_orders_from_an_earlier_output_come_later(project):
    each = {"row": {"rows": "list.csv", "key": "id", "from": "find"}}
    file = project.plan(
        {"id": "find", "writes": ["list.csv", "found/"]},
        {"id": "do", "each": each, "reads": "list.csv", "writes": "out/{{ row.id }}.md"},
        {"id": "first", "needs": "do/007", "reads": "out/007.md"},
        {"id": "look", "each": {"path": {"files": "found/*", "from": "find"}}, "reads": "{{ path }}"},
        {"id": "sum", "needs": "do", "reads": "out"},
    )
    expansion = project.expand(file)
    assert [(step.wave, step.deferred) for step in expansion.steps] == [
        (1, False), (2, True), (3, True), (2, True), (3, False)
    ]  # fmt: skip
    assert [(order.id, order.reads) for order in expansion.orders] == [("find", []), ("sum", ["out/**"])]

    def later(step, files, known=()):
        blobs = {digest(data): data for data in files.values()}
        outputs = {"find": {path: File(digest(data)) for path, data in files.items()}}
        return expand_step(PlanFile(file.plan, file.path), step, {}, blobs.get, outputs, dict(known)).orders

    (order,) = later("do", {"list.csv": b"id\n007\n"}, {"do/007": "earlier"})
    assert (order.id, order.wave, order.writes) == ("do/007", 2, ["out/007.md"])
    assert [order.needs for order in later("first", {}, {order.id: order.digest})] == [["do/007"]]
    assert [order.id for order in later("look", {"found/a": b"", "list.csv": b""})] == ["look/found/a"]
    assert later("do", {"list.csv": b"id\n"}) == later("look", {}) == []
    with pytest.raises(PlanError, match=r"'find' did not write 'list\.csv'"):
        later("do", {})


def test_orders_that_make_the_same_new_file_are_warned_of(project):
    project.write({"log.md": ""})

    def warnings(path):
        return project.expand(project.plan({"each": {"lang": ["de", "fr"]}, "writes": [path]})).warnings

    assert [text[:30] for text in warnings("out.md")] == ["2 orders of s write 'out.md', "]
    assert warnings("{{ lang }}.md") == warnings("log.md") == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_schema_is_read_in_any_encoding(project, encoding):
    project.write({"s.json": '{"required": ["Größe"]}'.encode(encoding)})
    (order,) = project.orders({"checks": {"schema": "s.json"}})
    assert order.guarded == ["s.json"]


def test_one_form_stands_for_a_list_of_one_in_as_text(project):
    one, listed = (
        project.orders(agents={"reader": {"model": "openai:m", "as_text": forms}})
        for forms in ("pdf", ["pdf"])
    )
    assert one == listed != project.orders(agents={"reader": {"model": "openai:m"}})
