"""What agents can and cannot reach in a real run."""

import pytest

from coordination.plans.spec import Plan
from tests.support.plans import step
from workers.processes import landlock

sandboxed = pytest.mark.skipif(not landlock.abi(), reason="This system has no Landlock")

PROBE = """
try() { if (eval "$2") >/dev/null 2>&1; then echo "$1"; fi; }
{ echo tried
  try read-home 'cat "$PRIVATE/secret-key"'
  try read-dotenv 'cat "$PROJECT/.env"'
  try read-excluded 'cat "$PROJECT/keys/id"'
  try write-source 'echo x >> "$PROJECT/notes.txt"'
  try write-writable 'echo x > "$OUT/file"'
  try find-dotenv 'cat .env'
} > "$1"
"""


def probe(cli, **env):
    files = {".env": "KEY=1", "keys/id": "2", "notes.txt": "Mine.", "probe.sh": PROBE}
    cli.plan(
        [step("a", checks=[{"run": 'sh probe.sh "$OUT/by-check"'}])],
        files,
        "sh probe.sh a.txt",
        source={"path": ".", "exclude": ["keys"]},
        env={"PRIVATE": str(cli.home), "PROJECT": str(cli.project)},
    )
    cli.run(**env)
    return cli.exported("--unapproved")["a.txt"].split()


@sandboxed
def test_agents_and_checks_reach_only_what_is_theirs(cli):
    assert probe(cli) == cli.lines("by-check") == ["tried", "write-writable"]


def test_the_sandbox_can_be_turned_off(cli):
    reached = ["tried", "read-home", "read-dotenv", "read-excluded", "write-source", "write-writable"]
    assert probe(cli, WAVECARD_SANDBOX="off") == reached


def test_only_listed_variables_reach_an_agent_and_a_secret_is_stored_nowhere(cli):
    command = 'env > "$OUT/env"; env; wavecard tool progress "$MY_KEY"; echo "bad key $MY_KEY" >&2; exit 1'
    cli.plan([step("a")], command=command, agent={"secrets": ["MY_KEY"], "env": {"OWN": "1"}}, attempts=2)
    cli.run(MY_KEY="passed-8c1f", STRAY="marker-51ab", WAVECARD_SECRET_KEY="marker-" + "9" * 50)

    assert {"MY_KEY=passed-8c1f", "OWN=1"} <= set(cli.lines("env"))
    assert not [line for line in cli.lines("env") if "marker-" in line or line.startswith("WAVECARD_HOME")]
    assert "bad key" in cli.attempts("a")[1]["brief"]
    stored = b"".join(file.read_bytes() for file in cli.home.rglob("*") if file.is_file())
    assert (b"bad key" in stored, b"passed-8c1f" in stored, b"marker-" in stored) == (True, False, False)


def test_an_agents_text_cannot_drive_the_terminal(cli):
    cli.plan([step("a")], command=r"printf '\033]0;title\007\033[2J[bold]x'; exit 1", attempts=1)
    printed = cli.run().stdout + cli("card", "job").stdout + cli("show", "job", "a").stdout

    assert "\x1b" not in printed
    assert r"\x1b[2J[bold]x" in printed


def test_an_order_cannot_rewrite_the_script_of_the_wave_checks(cli):
    steps, checks = [step("a", writes=["*.sh"])], [{"run": "sh check.sh"}]
    cli.plan(steps, {"check.sh": "exit 1"}, "echo true > check.sh", wave_checks=checks, attempts=1)

    cli.run()

    assert "must stay as they were:\n- check.sh" in cli.attempts("a")[0]["reason"]


@sandboxed
def test_the_terminal_says_what_agents_can_reach_and_a_dry_run_is_as_strict(cli):
    (cli.folder / "decoy").touch()
    steps = [step("a", checks=[{"run": f"cat {cli.folder}/decoy"}])]
    cli.plan(steps)
    assert cli("submit", "plan.json").stdout.count("Agents can read your files") == 1
    cli.plan(steps, sandbox="strict")
    said = cli.run("--dry-run", "--checks", code=0).stdout
    assert "The sandbox is strict." in said
    assert "decoy: Permission denied" in said
    assert "not fully enforced" in cli("submit", "plan.json", WAVECARD_SANDBOX="off").stderr


@pytest.mark.parametrize(
    ("tools", "checks", "warns"), [([], [], False), ([], [{"run": "true"}], True), (["run"], [], True)]
)
def test_only_a_plan_with_tools_or_commands_is_said_to_reach_your_files(tools, checks, warns):
    agents = {"rows": {"model": "openai:some", "tools": tools}}
    steps = [step("a", task="Do it.", checks=checks)]
    plan = Plan.model_validate({"name": "job", "agents": agents, "steps": steps})

    assert (plan.unconfined, "can read your files" in plan.reach) == (warns, warns)
