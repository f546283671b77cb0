import json
import re
from pathlib import Path

import pytest

from coordination.plans.reading import read_plan
from dashboard.onboarding import validation
from tests.model_server import Call, Fail, ModelServer, in_turn

PLAN = """\
agents:
  copier: {command: 'cp "$WAVECARD_VAR_PAGE" "$WAVECARD_OUTPUT"'}
steps:
  # One copy of each page.
  - id: copy
    each: {page: {files: "docs/*.md"}}
    task: Copy {{ page }}.
    writes: "copies/{{ page }}"
"""


@pytest.fixture(autouse=True)
def pages(cli):
    (cli.project / "docs").mkdir()
    for name in ("a.md", "b.md"):
        (cli.project / "docs" / name).write_text("A page.")
    (cli.outside / "good").write_text(PLAN)
    (cli.outside / "bad").write_text(PLAN.replace("docs/*", "doc/*"))


def only_job(cli):
    (name, state), *others = [line.split()[:2] for line in cli("status").stdout.splitlines()]
    assert (others, cli.items(name)) == ([], [])
    return name, state


def test_a_draft_is_mended_from_its_errors_and_nothing_of_it_runs(cli):
    goal = "Copy {{ each }} page, {{{ $(all) }} {% of them"
    command = f"""
        wavecard tool cost 0.25
        case "$WAVECARD_REASON" in *plan.yaml:6:*) cp {cli.outside}/good plan.yaml ;;
                                   *) cp {cli.outside}/bad plan.yaml ;; esac"""
    said = cli("plan", goal, "--command", command).stdout
    assert (cli.project / "plan.yaml").read_text() == f"sandbox: strict\n{PLAN}"
    assert "Drafting cost $0.50." in said
    assert "Wave 1\n  copy: 2 orders for copier" in said
    name, state = only_job(cli)
    assert state == "finished"
    first, _ = cli.attempts("draft", name)
    assert goal in first["brief"]
    assert "Translate {{ page }} into" in first["brief"]


def test_the_best_agent_found_drafts_a_plan_that_is_kept_elsewhere(cli):
    script = in_turn(Call("list_files"), Call("write_file", {"path": "plan.yaml", "text": PLAN}))
    with ModelServer(script) as server:
        keys = {"ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_BASE_URL": server.url}
        said = cli("plan", "Copy the pages", "--output", "../copy.yaml", **keys).stdout
    assert server.requests[1].results == ["docs/"]
    assert '- `{model: "anthropic:' in server.requests[0].prompt
    assert re.search(r"Drafting cost \$0\.\d*[1-9]", said)
    assert (cli.folder / "copy.yaml").read_text() == f"sandbox: strict\n{PLAN}source: project\n"


def test_a_json_file_gets_json(cli):
    plan = read_plan(cli.outside / "good").plan.dump() | {"source": {"exclude": ["docs/b.md"]}}
    (cli.outside / "json").write_text(json.dumps(plan))
    cli("plan", "Copy", "--output", "docs/copy.json", "--command", f"cp {cli.outside}/json plan.json")
    written = json.loads((cli.project / "docs" / "copy.json").read_text())
    assert written == plan | {"sandbox": "strict", "source": {"exclude": ["docs/b.md"], "path": ".."}}


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo 'stepz: []' > plan.yaml", "3 attempts failed.*\nplan.yaml:1: Unknown key 'stepz'"),
        ("wavecard tool ask 'Which pages?'", "in the goal:\nWhich pages"),
    ],
)
def test_a_draft_that_fails_says_why_and_leaves_no_file_or_card(cli, command, cause):
    assert re.search(cause, cli("plan", "Copy", "--command", command, code=1).stderr)
    assert not (cli.project / "plan.yaml").exists()
    assert only_job(cli)[1] == "cancelled"


def test_a_refused_key_is_told_at_once(cli):
    with ModelServer(lambda request: Fail(401)) as server:
        done = cli("plan", "Copy", "--agent", "openai:x", "--base-url", f"{server.url}/v1", code=1)
    assert "OPENAI_API_KEY" in done.stderr
    assert (len(server.requests), only_job(cli)[1]) == (1, "cancelled")


def test_an_interrupted_draft_is_cancelled(cli):
    drafting = cli.start("plan", "Copy", "--command", "sleep 600")
    drafting.expect("Attempt 1")
    assert drafting.stop() == 130
    assert only_job(cli)[1] == "cancelled"


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_draft(cli):
    command = f"until [ -e {cli.project}/plan.yaml ]; do sleep 0.05; done; cp {cli.outside}/good plan.yaml"
    drafting = cli.start("plan", "Copy", "--command", command)
    drafting.expect("Attempt 1")
    (cli.project / "plan.yaml").write_text("mine")
    assert drafting.wait() == 1
    assert (cli.project / "plan.yaml").read_text() == "mine"
    assert cli.exported(job=drafting.expect(r"wavecard export (\S+)")[1]) == {"plan.yaml": PLAN}


def test_nothing_starts_without_an_agent_or_over_a_file(cli):
    assert "No agent CLI or key was found" in cli("plan", "Copy", code=1).stderr
    assert "exists" in cli("plan", "Copy", "--command", "true", "--output", "docs/a.md", code=1).stderr
    assert "drafting" not in cli("status").stdout


def test_the_guides_example_is_valid_and_a_source_elsewhere_is_not(cli, monkeypatch, capsys):
    guide = Path(validation.__file__).with_name("guide.md").read_text()
    monkeypatch.chdir(cli.project)
    Path("plan.yaml").write_text(re.search(r"```yaml\n(.*?)```", guide, re.DOTALL)[1])
    assert validation.main("plan.yaml") == 0
    Path("plan.yaml").write_text(f"{PLAN}source: ..\n")
    assert validation.main("plan.yaml") == 1
    assert capsys.readouterr().out.startswith("plan.yaml:9: Leave out `source`")


def test_drafting_stays_within_its_budget(cli):
    command = f"wavecard tool cost 0.3; cp {cli.outside}/bad plan.yaml"
    done = cli("plan", "Copy the pages", "--command", command, "--budget", 0.7, code=1)

    assert "The budget is $0.70." in done.stdout
    assert "A --budget of $0.70 leaves no room for another attempt. The last one failed: " in done.stderr
    assert "Drafting cost $0.60." in done.stderr
