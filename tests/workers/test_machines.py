"""What a team's commands do on a machine other than the server's."""

import requests

from tests.support.plans import step
from tests.support.team import fetch


def test_login_finds_the_dashboard_for_as_long_as_it_runs(team):
    server, elsewhere = team.serve(), {"WAVECARD_HOME": str(team.home("laptop"))}
    url = server.link()
    assert fetch(server, "/health")[0] == 200
    assert requests.get(team.cli("login", **elsewhere).stdout.strip(), timeout=60).url == f"{url}/"
    assert "another secret key" in team.cli("login", code=1, WAVECARD_SECRET_KEY="", **elsewhere).stderr
    server.stop()
    assert "No dashboard is running" in team.cli("login", code=1, **elsewhere).stderr


def test_a_plain_celery_worker_warns_of_unsafe_settings_and_run_notifies(team, hook):
    worker = team.celery()
    team.cli.plan([step("a")], notify=[hook.url])
    team.name_of(worker)
    team.cli.run()
    assert [message["message"].splitlines()[-1] for message in hook.received] == [
        "No dashboard is running. To see it: wavecard card job"
    ]
    assert worker.output.count("WAVECARD_BROKER_URL has no password") == 1
