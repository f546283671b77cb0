import re
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest
from markdown_it import MarkdownIt

from coordination.errors import Refused
from dashboard.demo import copy_demo

JOB = "handbook"


def shorten(cli, name=JOB, modules=("textwrap", "bdb", "graphlib", "enum", "heapq")):
    """As a user may, who edits the demo's folder."""
    table = copy_demo(cli.home / "demo" / name).with_name("modules.csv")
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([header, *(row for row in rows if row.split(",")[0] in modules)]) + "\n")
    return table.parent


def test_the_demo_goes_through_three_waves_with_a_note_and_a_skip(cli):
    plan = shorten(cli) / "plan.yaml"
    plan.write_text(f"{plan.read_text()}approve: auto\n")
    assert str(plan) in cli("demo", "--until-idle", "--port", 0, code=3).stdout
    first, second = cli.attempts("page/bdb", JOB)
    assert "may have at most 500" in first["reason"]
    assert (second["outcome"], "I am a script" in second["log"]) == ("done", True)
    statuses = cli.statuses(JOB)
    assert [statuses[key] for key in ("links/heapq", "links/enum", "index")] == ["done", "waiting", "waiting"]

    cli.answer("failure", "yes", job=JOB)
    running = cli.start("demo", "--port", 0, "--no-browser")
    running.expect(r"(?s)Resuming.*could not be finished")
    (failure,) = cli.items(JOB)
    assert failure["orders"] == ["page/enum", "page/graphlib"]
    assert "say in a note" in failure["advice"]
    assert "Yes with a note" in failure["detail"]
    cli("answer", failure["id"], "skip", "--orders", "page/enum")
    cli.answer("failure", "yes", "--note", "Sorts <graphs>.", job=JOB)
    running.expect("The dashboard stays open")
    assert "--table" not in running.output  # its rows become pages, which make no columns
    assert urlopen(running.link().partition("/sign-in")[0] + "/static/admin/css/base.css").status == 200
    assert running.stop() == 0

    files = cli.exported(job=JOB)
    assert {Path(path).stem for path in files} == {"README", "textwrap", "bdb", "graphlib", "heapq"}
    assert files["handbook/graphlib.md"].startswith("# graphlib\n\nSorts \\<graphs>.\n")
    assert "- **Data types:** enum, [graphlib](graphlib.md)\n" in files["handbook/heapq.md"]
    assert "| [textwrap](textwrap.md) | Text wrapping and filling. |" in files["handbook/README.md"]


@pytest.mark.parametrize("ending", [("cancel", JOB), ("cancel", JOB, "page/textwrap")], ids=["job", "order"])
def test_a_demo_that_was_cancelled_or_has_finished_is_followed_by_a_new_one(cli, ending):
    cli("submit", shorten(cli, JOB, ["textwrap"]) / "plan.yaml")
    cli(*ending)
    shorten(cli, "handbook-2", ["textwrap"])
    assert "handbook-2: waiting for you" in cli("demo", "--until-idle", "--port", 0, code=3).stdout


def test_few_modules_lack_a_summary_and_every_page_can_be_cut_to_size(tmp_path):
    folder = copy_demo(tmp_path / JOB).parent
    (folder / "handbook").mkdir()
    names = [path.stem for path in (folder / "stdlib").iterdir()]
    every_page = """
import os, runpy, sys
sys.path.insert(0, "scripts")
import order
for order.MODULE in sys.argv[1:]:
    order.OUTPUT = order.Path("handbook", order.MODULE + ".md")
    runpy.run_path("scripts/write_page.py")
"""
    subprocess.run(
        [sys.executable, "-c", every_page, *names],
        input=b"It has 501 words, and may have at most 500.",
        cwd=folder,
        env={"WAVECARD_OUTPUT": ""},
        check=True,
    )
    pages = [path.read_text() for path in (folder / "handbook").iterdir()]
    assert len(pages) >= 100
    assert max(len(page.split()) for page in pages) <= 500
    assert 2 <= sum("*No summary" in page for page in pages) < 10  # ten in a row would stop the step
    tags = {tag for page in pages for tag in re.findall(r"<(\w+)", MarkdownIt().render(page))}
    assert tags == {"h1", "h2", "p", "ul", "li", "strong", "em", "code", "hr"}


def test_a_python_without_its_source_is_refused_and_leaves_no_folder(tmp_path):
    with pytest.raises(Refused, match="holds none"):
        copy_demo(tmp_path / "demo" / JOB, stdlib=tmp_path)
    assert list((tmp_path / "demo").iterdir()) == []
