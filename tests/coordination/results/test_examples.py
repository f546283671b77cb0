"""The example jobs through the real commands, with a script in the model's place."""

import json
import shutil
import sysconfig
import venv

import openpyxl
from ruamel.yaml import YAML

from tests.support.paths import ROOT
from tests.support.work import committed, git

EXAMPLES = ROOT / "examples"

CLERK = """
import json, os
about = os.environ["WAVECARD_VAR_ROW_ABOUT"]
words = {"loaves": "food", "freight": "logistics", "software": "software"}
word = next((word for word in words if word in about), "")
result = {"sector": words.get(word, "unknown"), "evidence": "invented" if "lenses" in about else word}
json.dump(result, open(os.environ["WAVECARD_OUTPUT"], "w"))
"""
CODER = """sed -i -e 's/(amount, unit)/(amount: float, unit: str) -> float/' \
    -e 's/(recipe, factor)/(recipe: dict[str, float], factor: float) -> dict[str, float]/' \
    -e 's/(recipe, stock)/(recipe: dict[str, float], stock: dict[str, float]) -> dict[str, float]/' \
    "$WAVECARD_OUTPUT"
"""


def scripted(cli, example, command, **keys):
    shutil.copytree(EXAMPLES / example, cli.project, dirs_exist_ok=True)
    plan = YAML().load(cli.project / "plan.yaml")
    plan |= {"name": "job", "agents": {"script": {"command": command}}, **keys}
    (cli.project / "plan.json").write_text(json.dumps(plan))


def test_the_spreadsheet_job_with_a_row_done_by_hand_and_its_ledger(cli):
    scripted(cli, "spreadsheet", "python3 clerk.py", attempts=1)
    (cli.project / "clerk.py").write_text(CLERK)
    cli.run()
    cli.answer("pilot")
    cli.run()
    cli("take", "job", "enrich/0013", "desk")
    assert "must be copied" in cli("hand-in", "desk", code=1).stderr
    (cli.project / "desk/results/0013.json").write_text('{"sector": "manufacturing", "evidence": "lenses"}')
    assert "passed its checks" in cli("hand-in", "desk").stdout
    for item in cli.items():
        cli("answer", item["id"], "yes")
    export = "export job --table enrich-results.xlsx --step enrich"
    assert f"wavecard {export}" in cli.run(code=0).stdout
    assert "10 done" in cli(*export.split()).stdout
    header, first, _, third, *rest = openpyxl.load_workbook(cli.project / "enrich-results.xlsx").active.values
    assert header == ("id", "company", "postcode", "about", "sector", "evidence", "status")
    assert (first[0], first[2], first[4], third[4], len(rest)) == (
        "0007",
        "01067",
        "food",
        "manufacturing",
        7,
    )

    cli("verify", "job")
    cli("ledger", "job", "ledger")
    shutil.rmtree(cli.home)
    assert "is sound" in cli("verify", "ledger").stdout
    next(cli.project.glob("ledger/orders/*/*/files/results/0007.json")).write_text("{}")
    assert "Changed: results/0007.json" in cli("verify", "ledger", code=1).stdout
    assert not list(cli.home.glob("*.sqlite3*"))


def test_the_type_hints_job_ends_as_a_branch(cli):
    scripted(cli, "type-hints", CODER, approve="auto", slots=1)
    committed(cli.project, {})
    venv.create(cli.project / ".venv", symlinks=True)
    (workdir,) = cli.project.glob(".venv/lib/*/site-packages")
    (workdir / "pantry.pth").write_text(f"{cli.project / 'src'}\n{sysconfig.get_path('purelib')}\n")
    tried = cli("run", "plan.json", "--dry-run", "--checks").stdout
    assert "missing a type annotation" in tried
    assert "7 checks tried, 0 to look at" in tried
    assert "wavecard export job --branch NAME" in cli.run(code=0).stdout
    assert "has 3 commits" in cli("export", "job", "--branch", "hints").stdout
    assert git(cli.project, "status", "--short") == ""
    assert "amount: float" in git(cli.project, "show", "hints:src/pantry/units.py")
