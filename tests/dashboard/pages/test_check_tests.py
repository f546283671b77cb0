"""The test of a step's checks, on the card, on the command line and through the API."""

import re
from html import unescape

from django.urls import reverse
from typer.testing import CliRunner

from coordination.models import CheckTest
from dashboard.cli.app import app
from dashboard.pages.presenters.check_tests import check_tests
from tests.dashboard.conftest import program
from tests.dashboard.pages.conftest import hidden, words
from tests.workers.test_check_tests import REVIEW, REVIEWED, translated, verdict


def part(line):
    return reverse("check-test", args=[line.item().pk])


def test_the_page_asks_for_the_test_and_one_press_stops_everything_for_free(line, grace):
    translated(line)
    assert check_tests(line.item()).missing

    response = grace.get(part(line))
    assert "Your checks would let through: a page cut in half, " in words(response)
    (url,) = map(unescape, re.findall(r'href="([^"]+)"[^>]*>Add a check that stops them', response.text))
    grace.post(url, hidden(grace.get(url)) | {"press": "keep"})

    assert line.order("translate/docs/parking.md").checks[0]["input"] == "docs/parking.md"
    assert line.claim() is None
    assert grace.read(part(line)) == ""
    assert all(finding["stopped_by"] for finding in CheckTest.objects.get().findings)


def test_the_button_shows_the_price_and_a_second_press_pays_nothing(line, grace, viewer):
    translated(line, plan=REVIEWED, **REVIEW)
    response = grace.get(part(line))
    assert "Try the reviewer Gives critic 4 damaged copies to read, for about $1.00." in words(response)
    assert "Not tried: the reviewer." in viewer.read(part(line))

    for _ in range(2):
        grace.post(reverse("test-checks", args=[line.item().pk]), hidden(response) | {"step": "translate"})

    assert len(line.run(files=lambda reading: verdict("defect"))) == 4
    assert grace.read(part(line)) == ""


def test_the_terminal_and_the_api_say_the_same_and_pay_only_when_asked(line):
    translated(line, plan=REVIEWED, **REVIEW)
    card, tested = (CliRunner().invoke(app, [name, "job"]).output for name in ("card", "test-checks"))
    client, url = program("reviewer"), "/api/v1/jobs/job/test-checks"
    [test] = client.get("/api/v1/jobs/job/check-tests").json()["check_tests"]
    dry = client.post(url, {"step": "translate", "dry_run": True}, content_type="application/json").json()

    assert f"{test['text']} See wavecard test-checks job" in card
    assert dry["effect"]["text"] in tested
    assert client.post(url, {"step": "translat"}, content_type="application/json").status_code == 404
    assert line.claim() is None

    client.post(url, {"step": "translate", "shown": dry["effect"]["shown"]}, content_type="application/json")
    assert len(line.run(files=lambda reading: verdict("fine"))) == 4
