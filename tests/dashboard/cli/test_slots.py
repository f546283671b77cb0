import pytest

from tests.support.plans import step
from tests.support.services import wait_for

STAYS = 'echo started >> "$OUT/started"; sleep 600'


@pytest.mark.parametrize("command", [["run", "plan.json"], ["serve"]])
def test_the_embedded_worker_grows_with_its_job(cli, command):
    cli.plan([step("a", 20)], command=STAYS, slots=1)
    cli("submit", "plan.json")
    running = cli.start(*command, "--port", 0)
    wait_for(lambda: cli.lines("started"), "the first attempt")
    assert cli("set", "job", "--slots", 18).stdout == "job: 18 slots, and no budget.\n"
    wait_for(lambda: len(cli.lines("started")) == 18, "18 attempts at once")
    running.stop()


def test_a_worker_of_a_set_size_is_named_as_the_limit(cli):
    cli.plan([step("a", 3)], command=STAYS)
    running = cli.start("run", "plan.json", "--port", 0, WAVECARD_SLOTS="2")
    wait_for(lambda: len(cli.lines("started")) == 2, "two attempts")
    assert (
        "Only 2 attempts can run at once: its worker has 2 slots." in cli("set", "job", "--slots", 100).stdout
    )
    assert cli.json("status", "job")["usable_slots"] == 2
    running.stop()
