import socket

import pytest

from tests.support.plans import step


def test_a_bad_plan_exits_2_with_file_line_and_cause_and_stores_nothing(cli):
    (cli.project / "plan.yaml").write_text(
        "agents: {s: {command: 'true'}}\nsteps:\n"
        "  - {id: a, task: A, writes: [a], needs: [b]}\n"
        "  - {id: b, task: B, writes: [b], needs: [a]}\n"
    )

    assert "plan.yaml:3: The steps form a cycle: a needs b needs a." in cli("run", "plan.yaml", code=2).stderr
    assert cli.json("status") == {"jobs": []}


@pytest.mark.parametrize(
    ("arguments", "env", "code", "words"),
    [
        (["status", "jbo"], {}, 2, "Did you mean 'job'?"),
        (["show", "job", "a/9"], {}, 2, "has no order 'a/9'"),
        (["answer", "99", "yes"], {}, 2, "There is no item 99."),
        (["retry", "job", "a/1"], {}, 1, "a/1 is ready"),
        (["set", "job", "--budget", "nan"], {}, 2, "US dollars"),
        (["status"], {"WAVECARD_LEASE": "soon"}, 2, "WAVECARD_LEASE must be a number"),
    ],
)
def test_a_mistake_is_one_message_that_names_it(cli, arguments, env, code, words):
    cli.plan([step("a", 2)])
    cli("submit", "plan.json")

    assert words in cli(*arguments, code=code, **env).stderr


def test_a_changed_plan_is_not_run_without_consent(cli):
    cli.plan([step("a")], approve="auto")
    cli.run(code=0)
    cli.plan([step("a", task="Reworded.")], approve="auto")

    assert "1 for a change in its task: a" in cli.run(code=1).stderr
    assert "1 order will be redone" in cli.run("--yes", code=0).stdout
    assert cli.json("show", "job", "a")["task"] == "Reworded."


def test_keeping_a_step_names_the_outdated_results_and_a_retry_renews_one(cli):
    copy = step("copy", 2, reads=["in.txt"])
    cli.plan([copy], {"in.txt": "old"}, command='cp in.txt "$WAVECARD_OUTPUT"', approve="auto")
    cli.run(code=0)
    (cli.project / "in.txt").write_text("new")

    said = cli.run("--keep", "copy", code=0).stdout

    assert "This change outdates 2 kept results: copy/1, copy/2." in said
    assert "wavecard retry job ORDER" in said
    cli("retry", "job", "copy/2")
    cli.run(code=0)
    assert cli.exported() == {"copy/1.txt": "old", "copy/2.txt": "new"}


def test_a_busy_port_is_named_and_the_card_says_how_to_read_the_outputs(cli):
    cli.plan([step("a")])
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        run = cli("run", "plan.json", "--until-idle", "--port", port, code=3)

    assert f"Either {port} is in use" in run.stderr
    assert "wavecard export job DIR --unapproved" in cli("card", "job").stdout
    assert "1 file written to this folder." in cli("export", "job", ".", "--unapproved").stdout
