"""Which links a snapshot keeps, and what a plan's paths mean where there are some."""

import pytest

from coordination.plans.snapshot import take_snapshot
from tests.support.work import committed, linked

FILES = {"v2/a.md": "A", "v2/deep/b.md": "B", "top.md": "Top", ".env": "KEY=1", "keys/id.pem": "Key"}


@pytest.mark.parametrize("kind", ["path", "git"])
def test_links_that_stay_inside_are_kept_and_the_others_named(project, kind):
    project.write(FILES)
    kept = {"latest": "v2", "v2/up": "..", "chain": "latest/a.md", "later": "build/app", "deep": "v2/deep"}
    rewritten = {"v2/whole": str(project.folder / "top.md"), "back": "deep/../a.md"}
    out = {"out": "../x", "by-chain": "out/y", "by-dots": "v2/up/..", "loop": "loop", "abs": "/nowhere"}
    private = {"env": ".env", "key": "v2/up/keys/id.pem", "repo": ".git/config"}
    linked(project.folder, kept | rewritten | out | private)
    committed(project.folder, {})
    snapshot = take_snapshot(project.plan(source={kind: ".", "exclude": ["keys"]}))
    links = {path: file.link for path, file in snapshot.tree.items() if file.link}
    assert links == kept | {"v2/whole": "../top.md", "back": "v2/a.md"}
    said = " ".join(snapshot.warnings)
    assert "in a circle, are left out: 'abs', 'by-chain', 'by-dots'" in said
    assert "to private files are left out: 'env', 'key'" in said
    assert "inside .git are left out: 'repo'" in said


def test_each_file_is_one_order_however_many_links_lead_to_it(project):
    project.write(FILES)
    linked(project.folder, {"v2/same.md": "a.md", "v2/other.md": "../top.md", "v2/up": "..", "v2/no.md": "x"})
    orders = project.orders({"each": {"page": {"files": "v2/**/*.md"}}, "task": "{{ page }}"})
    assert [order.task for order in orders] == ["v2/a.md", "v2/deep/b.md", "v2/other.md"]
    in_place = {"each": {"page": {"files": "v2/*.md"}}, "task": "{{ page }}", "writes": ["{{ page }}"]}
    expansion = project.expand(project.plan(in_place))
    assert [order.task for order in expansion.orders] == ["v2/a.md"]
    assert expansion.warnings == ["s edits files in place, so these links get no order: 'v2/other.md'."]


def test_a_path_through_a_link_to_a_folder_means_the_real_one(project):
    project.write(FILES)
    linked(project.folder, {"latest": "v2"})
    [order] = project.orders({"reads": ["latest", "latest/a.md"], "writes": ["latest/*.txt", "latest"]})
    assert (order.reads, order.writes) == (["v2/**", "v2/a.md"], ["v2/*.txt", "latest"])


@pytest.mark.parametrize(
    "keys",
    [
        {"reads": ["in/link.csv"]},
        {"reads": ["in/*"]},
        {"checks": [{"run": "sh alias/link.csv"}]},
        {"each": {"row": {"rows": "in/link.csv"}}, "task": "{{ row.name }}"},
    ],
)
def test_an_order_changes_with_the_file_behind_a_link(project, keys):
    linked(project.folder, {"in/link.csv": "../real.csv", "alias": "in"})
    digests = set()
    for name in ("Ana", "Bo"):
        project.write({"real.csv": f"name\n{name}\n"})
        digests.add(project.orders(keys)[0].digest)
    assert len(digests) == 2
