import re
from html import unescape

import pytest
from django.test import Client

from tests.dashboard.pages.scenes import person


class Visitor(Client):
    def __init__(self, name, role):
        super().__init__()
        self.force_login(person(name, role))

    def read(self, url, **query):
        response = self.get(url, query or None)
        assert response.status_code == 200
        return words(response)

    def poll(self, response):
        """As the page in this response would."""
        poll = response.context["poll"]
        return self.get(poll.url, headers={"HX-Request": "true", "Wavecard-Seen": poll.stamp})


def words(response):
    """The page as it reads, without its markup."""
    text = re.sub(r"</?(a|code|strong|ins|del)\b[^>]*>", "", response.text)
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", text)).split())


def hidden(response):
    """The hidden fields that the page's forms would send."""
    fields = re.findall(r'<input type="hidden" [^>]*?name="([^"]+)" value="([^"]*)"', response.text)
    return {name: unescape(value) for name, value in fields}


@pytest.fixture
def ada(db):
    return Visitor("ada", "operator")


@pytest.fixture
def grace(db):
    return Visitor("grace", "reviewer")


@pytest.fixture
def viewer(db):
    return Visitor("vera", "viewer")
