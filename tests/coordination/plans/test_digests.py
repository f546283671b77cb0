import pytest

FILES = {"in.md": "in", "out.md": "out", "check.py": "check", "other.md": "other"}
STEP = {"each": {"v": ["a"]}, "reads": "in.md", "writes": "out.md", "checks": {"run": "python check.py"}}


def changed_parts(project, step=(), agent=(), files=(), **keys):
    project.write(FILES)
    before = project.orders({"id": "t"}, STEP)[-1]
    project.write(dict(files))
    agents = {"renamed": {"command": "./work"} | dict(agent)}
    after = project.orders({"id": "t"}, STEP | dict(step), agents=agents, **keys)[-1]
    parts = [name for name in before.parts if before.parts[name] != after.parts[name]]
    assert bool(parts) == (before.digest != after.digest)
    return parts


@pytest.mark.parametrize(
    ("change", "part"),
    [
        ({"step": {"task": "Other."}}, "task"),
        ({"agent": {"command": "./other"}}, "agent"),
        ({"agent": {"instructions": "Be brief."}}, "agent"),
        ({"agent": {"tools": []}}, "agent"),
        ({"step": {"needs": "t"}}, "needs"),
        ({"step": {"writes": ["out.md", "new.md"]}}, "cell"),
        ({"step": {"confirm": True}}, "checks"),
        ({"step": {"allow_unchanged": False}}, "checks"),
        ({"step": {"review": {"agent": "renamed"}}}, "checks"),
        ({"files": {"check.py": "new"}}, "checks"),
        ({"files": {"in.md": "new"}}, "inputs"),
        ({"files": {"out.md": "new"}}, "inputs"),
        ({"step": {"each": {"v": ["b"]}}}, "inputs"),
    ],
)
def test_a_change_shows_in_its_own_part_of_the_digest(project, change, part):
    assert changed_parts(project, **change) == [part]


def test_names_settings_and_other_files_are_not_part_of_the_digest(project):
    step = {"id": "new", "attempts": 9, "timeout": "1m", "pilot": 1}
    agent = {"slots": 2, "env": {"A": "b"}, "prices": {"input": 1, "output": 2}}
    assert changed_parts(project, step, agent, {"other.md": "new"}, slots=9, env={"C": "d"}) == []


def test_sorting_a_sheet_changes_no_digest_and_editing_a_row_changes_only_its_own(project):
    def digests(rows):
        project.write({"t.csv": "name,note\n" + rows})
        each = {"row": {"rows": "t.csv"}}
        orders = project.orders(
            {"id": "t", "each": each, "task": "{{ row }}", "writes": "{{ row.name }}.md"},
            {"each": each, "needs": "t/{{ row._key }}"},
        )
        return {(order.step, order.variables["row"]["name"]): order.digest for order in orders}

    first = digests("a,1\nb,2\n")
    assert digests("b,2\na,1\n") == first
    assert sorted(dict(digests("a,1\nb,3\n").items() - first.items())) == [("s", "b"), ("t", "b")]
