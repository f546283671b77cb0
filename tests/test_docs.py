"""The docs are held to the product."""

import re
from pathlib import Path

import pytest
import typer

from coordination.plans.reading import read_plan
from coordination.plans.spec import Plan
from dashboard.cli.app import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PLANS = [
    pytest.param(block, id=f"{page.relative_to(ROOT)}-{number}")
    for page in PAGES
    for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S))
    if re.search("^steps:", block, re.M) and re.search("^agents:", block, re.M)
]


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("text", PLANS)
def test_every_plan_that_is_shown_is_valid(text, tmp_path):
    (tmp_path / "plan.yaml").write_text(text)

    assert read_plan(tmp_path / "plan.yaml").plan.steps


def test_every_command_is_in_the_reference_and_every_option_in_the_docs():
    commands = {name: each for name, each in typer.main.get_command(app).commands.items() if not each.hidden}
    reference, docs = (ROOT / "docs/commands.md").read_text(), "".join(page.read_text() for page in PAGES)
    options = {name for command in commands.values() for param in command.params for name in param.opts}

    assert [name for name in commands if not re.search(f"`{name}[ `]", reference)] == []
    assert [name for name in options if name.startswith("--") and name not in docs] == []


def test_every_plan_key_is_in_the_reference():
    schema = Plan.model_json_schema()
    keys = {key for model in [schema, *schema["$defs"].values()] for key in model.get("properties", ())}
    quoted = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs/plan.md").read_text()))

    assert keys - set(re.findall(r"\w+", quoted)) == set()


def test_the_index_lists_every_page():
    listed = re.findall(r"\]\(([\w-]+\.md)\)", (ROOT / "docs/README.md").read_text())

    assert sorted([*listed, "README.md"]) == sorted(page.name for page in ROOT.glob("docs/*.md"))


def test_the_tutorial_shows_the_plan_that_it_runs():
    assert (ROOT / "examples/shop/plan.yaml").read_text() in (ROOT / "docs/tutorial.md").read_text()


@pytest.mark.parametrize(
    "page", [*PAGES, *sorted(ROOT.glob("examples/*/README.md"))], ids=lambda page: str(page.relative_to(ROOT))
)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_file_that_contributors_are_sent_to_exists():
    folders = ["coordination", "dashboard", "docs", "scripts", "templates", "tests", "wavecard", "workers"]
    paths = [path.as_posix() for folder in folders for path in ROOT.glob(f"{folder}/**/*")]
    paths += ["/" + folder for folder in folders]
    named = re.findall(r"`([\w/]+(?:\.py|\.html|/))`", (ROOT / "docs/contributing.md").read_text())
    endings = ["/" + name.removesuffix("/") for name in named]

    assert "/actions/claims.py" in endings
    assert [ending for ending in endings if not any(path.endswith(ending) for path in paths)] == []
