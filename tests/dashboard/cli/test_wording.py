import pytest

from dashboard.cli.commands import inspect, steering
from tests.support.plans import step


@pytest.mark.parametrize("command", [inspect.status, steering.resume])
@pytest.mark.parametrize(
    ("embedded", "how"), [(True, "`wavecard serve`, or run the plan again"), (False, "`wavecard worker`")]
)
def test_the_advice_names_a_command_that_starts_a_worker(line, settings, capsys, command, embedded, how):
    line.submit([step("draft")])
    if command is steering.resume:
        steering.pause("job")
    settings.WAVECARD_EMBEDDED = embedded
    command("job")
    assert capsys.readouterr().out.splitlines()[-1] == f"No worker is running. Start one with {how}."
