import pytest

from coordination.plans.spec import AgentSpec
from coordination.rules.outcomes import Ending, Outcome
from tests.workers.agents.conftest import PATH
from workers import agents
from workers.attempts.environment import for_variables


def test_a_command_gets_a_brief_of_a_megabyte_and_costs_nothing(assign):
    assignment = assign(command="cat > out.txt", brief="é" * 500_000)
    assert agents.run(assignment) is None
    assert (assignment.bench / "out.txt").read_text() == assignment.brief
    assert assignment.usage.dollars == 0


def test_a_failure_carries_the_end_of_the_log_without_secrets(assign):
    assignment = assign(command='echo "bad $MY_KEY" >&2; exit 2', environ={"MY_KEY": "hunter22"})
    reason = "Exited with code 2. The log ends:\nbad ***"
    assert agents.run(assignment) == Ending(Outcome.FAILED, reason, "Exited with code 2")


@pytest.mark.parametrize(
    ("command", "outcome", "cause"),
    [
        ("exit 75", Outcome.INTERRUPTED, "Exited with code 75"),
        ("kill -9 $$", Outcome.FAILED, "Killed by signal 9"),
        ("no-such-tool --go", Outcome.BROKEN, "The program no-such-tool was not found"),
        ("cd . && A=1 exec no-such-tool", Outcome.BROKEN, "The program no-such-tool was not found"),
        ("./work.sh", Outcome.BROKEN, "The program ./work.sh cannot be run"),
        ("sh work.sh", Outcome.FAILED, "Exited with code 127"),
        ("exit 127", Outcome.FAILED, "Exited with code 127"),
    ],
)
def test_only_a_missing_program_of_the_command_itself_is_a_broken_setup(assign, command, outcome, cause):
    assignment = assign(command=command)
    (assignment.bench / "work.sh").write_text("absent-helper\n")
    ending = agents.run(assignment)
    assert (ending.outcome, ending.cause) == (outcome, cause)


def test_a_command_is_ended_once_it_reports_more_than_max_cost(assign):
    assignment = assign(command="for i in 1 2 3 4; do wavecard tool cost 0.1; done; sleep 600", max_cost=0.3)
    assert agents.run(assignment).cause == "Passed max_cost"
    assert assignment.usage.dollars == pytest.approx(0.4)
    assert not assignment.stop.why


@pytest.mark.parametrize("command", ["sh go.sh", "A=1 cat", "cd x && y", "./made-later", "$TOOL", "(a; b)"])
def test_doctor_finds_no_fault_with_a_command_that_may_run(command):
    assert agents.problem(AgentSpec(command=command), {"PATH": PATH}) == ""


def test_doctor_names_a_missing_program():
    assert "no-such-tool was not found" in agents.problem(
        AgentSpec(command="A=1 no-such-tool"), {"PATH": PATH}
    )


def test_the_preface_names_only_the_allowed_tools():
    preface = agents.preface(AgentSpec(command="true"), ["cost"])
    assert "`wavecard tool cost DOLLARS`" in preface
    assert "tool check" not in preface


@pytest.mark.parametrize(("row", "key"), [({"_key": "1", "Key": "a"}, "a"), ({"_key": "1", "sku": "a"}, "1")])
def test_a_column_called_key_has_its_variable(row, key):
    assert for_variables({"row": row})["WAVECARD_VAR_ROW_KEY"] == key
