import json
import os
import subprocess
import sys

import pytest

from coordination.errors import BadInput
from dashboard import environment

PROBE = """
import json, sys, django
from django.conf import settings
django.setup()
import dashboard.accounts.links, dashboard.server
found = {name: getattr(settings, name) for name in dir(settings) if name.isupper()}
print(json.dumps(found | {"modules": list(sys.modules)}, default=str))
"""


def start(home, url=""):
    env = {"DJANGO_SETTINGS_MODULE": "dashboard.settings", "WAVECARD_HOME": str(home), "WAVECARD_URL": url}
    done = subprocess.run(
        [sys.executable, "-c", PROBE], env=os.environ | env, capture_output=True, check=True
    )
    return json.loads(done.stdout)


def test_starting_loads_nothing_that_only_a_request_needs_and_each_home_has_its_cookies(tmp_path):
    one, two = start(tmp_path / "one"), start(tmp_path / "two")
    heavy = {"ninja", "apprise", "pydantic_ai", "waitress", "dashboard.urls", "dashboard.admin"}
    assert heavy & set(one["modules"]) == set()
    assert one["SESSION_COOKIE_NAME"] != two["SESSION_COOKIE_NAME"]
    assert one["ALLOWED_HOSTS"] == ["localhost", "127.0.0.1", "[::1]"]


def test_an_https_address_is_allowed_and_makes_the_cookies_secure(tmp_path):
    found = start(tmp_path, "https://Cards.example.org:443/")
    assert found["ALLOWED_HOSTS"][-1] == "cards.example.org"
    assert found["CSRF_TRUSTED_ORIGINS"] == ["https://cards.example.org"]
    assert found["SESSION_COOKIE_NAME"].startswith("__Host-")
    assert (found["SESSION_COOKIE_SECURE"], found["CSRF_COOKIE_SECURE"]) == (True, True)


@pytest.mark.parametrize("url", ["cards.example.org", "https://example.org/cards", "http://a:b@example.org"])
def test_an_address_that_is_no_origin_is_refused_by_name(monkeypatch, url):
    monkeypatch.setenv("WAVECARD_URL", url)
    with pytest.raises(BadInput, match="WAVECARD_URL should look like"):
        environment.origin("URL")
