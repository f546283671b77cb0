"""What the command line says and asks before it changes a job."""

import pytest

from coordination.errors import Refused
from dashboard.cli.submitting import submitted
from tests.support.plans import step, write_plan
from workers.validate_plan import prepare


def test_a_drop_is_announced_and_needs_no_yes(cli):
    cli.plan([step("a", 3)], approve="auto")
    cli.run(code=0)
    cli.plan([step("a", 1)], approve="auto")

    drops = "Drops 2 results (2 approved) that the plan no longer has: a/2, a/3."
    assert drops in cli("run", "plan.json", "--dry-run").stdout
    assert drops in cli("submit", "plan.json").stdout


@pytest.fixture
def reword(line, monkeypatch):
    """Submits a reworded plan on a terminal. Each reply is a function, which is called at its prompt."""
    line.submit([step("a", 3)])
    line.finish(line.claim())
    submission = prepare(write_plan(line.folder, [step("a", 3, task="Reworded.")]))

    def reword(*replies):
        left = iter(replies)
        monkeypatch.setattr("sys.stdin.isatty", lambda: True)
        monkeypatch.setattr("builtins.input", lambda _: next(left)())
        submitted(submission, False, [])

    return reword


def test_a_yes_does_not_redo_what_was_finished_while_the_prompt_waited(line, reword, capsys):
    with pytest.raises(Refused, match="Nothing was changed"):
        reword(lambda: line.run() and "y", lambda: "n")

    first, second = capsys.readouterr().out.split("does more than was shown")
    assert ("1 order will be redone" in first, "3 orders will be redone" in second) == (True, True)
    assert set(line.statuses().values()) == {"done"}


def test_a_yes_does_not_replace_a_version_that_came_while_the_prompt_waited(line, reword, capsys):
    reword(lambda: line.submit([step("a", 3)], slots=9) and "y", lambda: "y")

    assert "owner submitted another version of job meanwhile" in capsys.readouterr().out
    assert line.order("a/1").task == "Reworded."
