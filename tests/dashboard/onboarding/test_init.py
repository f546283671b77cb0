import os
import pty
import subprocess

import pytest

from coordination.errors import BadInput
from coordination.plans.reading import read_plan
from dashboard.onboarding.choosing import chosen, named
from dashboard.onboarding.starter import starter_plan
from tests.support.cli import COMMAND


def test_the_starter_runs_as_it_is_and_names_what_was_found(cli, install):
    install("codex")
    assert "Found here: codex, openai." in cli("init", OPENAI_API_KEY="dummy-marker").stdout
    path = cli.project / "plan.yaml"
    text = path.read_text()
    assert "  # writer: {preset: codex}\n" in text
    assert "dummy-marker" not in text

    path.write_text(f"{text}approve: auto\n")
    cli("run", "plan.yaml", "--until-idle", "--port", 0)
    assert len(cli.exported(job="project")) == 4
    assert cli.lines("ran") == []


def test_openais_own_model_is_not_offered_for_another_server(cli):
    cli.env |= {"OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": "http://127.0.0.1:1/v1"}
    advice = "OPENAI_BASE_URL names another server, so name its model too: --agent openai:MODEL."
    assert advice in cli("init", "--agent", "openai", code=2).stderr
    assert advice in cli("plan", "Copy the pages", code=1).stderr
    assert advice in cli("init").stdout
    assert "gpt" not in (cli.project / "plan.yaml").read_text()
    assert "openai:qwen" in cli("init", "--agent", "openai:qwen", "--output", "qwen.yaml").stdout


def test_no_file_is_overwritten_and_no_link_is_followed(cli):
    (cli.project / "plan.yaml").write_text("mine")
    (cli.project / "link.yaml").symlink_to(cli.outside / "target")
    assert "plan.yaml exists" in cli("init", code=1).stderr
    cli("init", "--output", "link.yaml", code=1)
    assert (cli.project / "plan.yaml").read_text() == "mine"
    assert list(cli.outside.iterdir()) == []


def test_a_terminal_is_asked_until_it_picks_an_agent(cli, install):
    install("claude")
    ours, theirs = pty.openpty()
    os.write(ours, b"9\n2\n")
    subprocess.run([COMMAND, "init"], stdin=theirs, stdout=theirs, cwd=cli.project, env=cli.env, check=True)
    assert b"Type a number from 1 to 2." in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    plan = read_plan(cli.project / "plan.yaml").plan
    assert (plan.agents["writer"].preset, plan.budget) == ("claude", 2)


@pytest.mark.parametrize("folder", ["my project: #1", "null", "007", "日本語", "..."])
def test_any_folder_and_model_give_a_valid_plan(tmp_path, folder):
    agent = named('openai:odd", model: {x}', "http://127.0.0.1:1/v1")
    (tmp_path / "plan.yaml").write_text(starter_plan(tmp_path / folder, agent, {}))
    plan = read_plan(tmp_path / "plan.yaml").plan
    assert (plan.agents, plan.budget) == ({"writer": agent}, None)  # a budget needs a price
    assert plan.name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("claud", None), "Did you mean 'claude'"),
        (("openai:x", "localhost"), "--base-url: .* starts with http"),
        (("openai", "http://127.0.0.1:1"), "--base-url names another server, so name its model"),
        ((None, "http://127.0.0.1:1"), "needs --agent"),
        (("claude", None, "true"), "goes with neither"),
        ((None, None, ""), "--command"),
    ],
)
def test_a_wrong_agent_is_refused_by_its_option(options, message):
    with pytest.raises(BadInput, match=message):
        chosen(*options)
