import signal
import socket
from urllib.parse import urlsplit

import pytest
import requests

from coordination.errors import BadInput
from dashboard.server import Dashboard, address
from tests.support.plans import step
from tests.support.services import wait_for

in_process = pytest.mark.django_db(transaction=True)


def serves(url):
    try:
        return requests.get(f"{url}/static/wavecard.css", timeout=30).ok
    except requests.ConnectionError:
        return False


@in_process
def test_a_busy_port_gives_way_to_the_next_and_leaving_frees_it():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        taken = busy.getsockname()[1]
        with Dashboard(taken) as dashboard:
            assert urlsplit(dashboard.url).port > taken
            assert (serves(dashboard.url), address()) == (True, dashboard.url)
    assert (serves(dashboard.url), address()) == (False, None)


@in_process
def test_the_second_on_a_home_shares_the_first_and_leaves_it_running():
    with Dashboard(0) as first:
        with Dashboard(0) as second:
            assert second.url == first.url
        assert serves(first.url)


@in_process
def test_the_configured_address_wins(settings):
    settings.WAVECARD_URL = "https://cards.example.org"
    with Dashboard(0) as dashboard:
        assert dashboard.url == address() == "https://cards.example.org"


@pytest.mark.parametrize(
    ("port", "host", "cause"), [(70_000, "127.0.0.1", "65535"), (0, "127.0.0.2", "WAVECARD_URL")]
)
def test_an_address_that_could_not_be_opened_is_refused(port, host, cause):
    with pytest.raises(BadInput, match=cause):
        Dashboard(port, host)


def test_another_process_takes_over_the_port_of_a_killed_one_and_browsers_stay_signed_in(cli):
    first = cli.start("serve", "--port", 0)
    link = first.link()
    url = link.partition("/sign-in/")[0]
    second = cli.start("serve", "--port", 0)
    assert second.link().startswith(url)
    with requests.Session() as session:
        assert session.get(cli("login").stdout.strip()).url == f"{url}/"
        first.stop(signal.SIGKILL)
        wait_for(lambda: serves(url), "the second to take over")
        assert session.get(f"{url}/").url == f"{url}/"
    second.stop(signal.SIGKILL)
    cli("login", code=1)


def test_a_run_that_goes_idle_notifies_before_it_leaves_and_the_next_does_not(cli, hook):
    cli.plan([step("a", 5)], notify=["$TEAM_HOOK"])
    hook.status = 500
    failed = cli.run(TEAM_HOOK=hook.url)
    assert "Could not notify $TEAM_HOOK" in failed.stderr
    assert "s3cret" not in failed.stdout + failed.stderr
    hook.status, hook.received = 200, []
    cli.run(TEAM_HOOK=hook.url)
    cli.run(TEAM_HOOK=hook.url)
    assert [urlsplit(message["message"].split()[-1]).path for message in hook.received] == [
        "/jobs/job/waves/1/"
    ]
