from urllib.parse import parse_qsl, urlsplit

import pytest
from django.contrib.auth import get_user
from django.test import Client

from coordination.errors import BadInput
from coordination.models import User
from dashboard import environment
from dashboard.accounts import people, tokens
from tests.support.identity_provider import CLIENT, new_key

pytestmark = pytest.mark.django_db


def sign_in(provider, client=None, onward=""):
    client = client or Client()
    asked = dict(parse_qsl(urlsplit(client.get("/oidc/start/", {"next": onward}).url).query))
    return client.get(client.get(provider.way_back(asked))["Refresh"].removeprefix("0; url="))


def accounts():
    return list(User.objects.values_list("username", "role"))


def test_an_account_follows_its_person_and_their_groups(provider):
    assert sign_in(provider, onward="/jobs/").url == "/jobs/"
    assert accounts() == [("rita", "reviewer")]
    provider.claims |= {"preferred_username": "rita.m", "groups": ["Team Docs", "platform"]}
    assert sign_in(provider, onward="//example.org").url == "/"
    assert accounts() == [("rita", "operator")]


def test_groups_may_come_as_user_info(provider):
    provider.claims, provider.user_info = {"sub": "17"}, {"groups": "Team Docs", "email": "r o@example.org"}
    sign_in(provider)
    assert accounts() == [("r-o@example.org", "reviewer")]


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"groups": ["sales", "Editors"]}, "None of your groups"),
        ({"groups": None}, "None of your groups"),
        ({"aud": "other", "azp": CLIENT}, "aud"),
        ({"nonce": "old"}, "nonce"),
        ({"exp": 1}, "expired"),
        ({"preferred_username": "Plan"}, "what no person did"),
    ],
)
def test_others_get_no_account(provider, claims, cause):
    provider.claims |= claims
    response = sign_in(provider)
    assert (response.status_code, cause in response.text, accounts()) == (403, True, [])


def test_a_token_with_another_signature_is_refused(provider):
    provider.signing_key = new_key()
    assert (sign_in(provider).status_code, accounts()) == (403, [])


def test_leaving_the_groups_ends_sessions_and_tokens(provider, client):
    sign_in(provider, client)
    secret = tokens.make(people.find("rita"), "ci")
    provider.claims["groups"] = []
    assert sign_in(provider).status_code == 403
    assert (client.get("/jobs/").status_code, tokens.holder(secret)) == (302, None)


def test_a_disabled_account_stays_out(provider):
    sign_in(provider)
    people.disable(people.find("rita"))
    assert "rita is disabled" in sign_in(provider).text
    provider.claims["sub"] = "18"
    assert "belongs to someone else" in sign_in(provider).text


def test_an_account_is_connected_only_by_someone_who_is_signed_in_to_it(provider, client):
    rita = people.add("Rita", "operator", None)
    assert "already an account named Rita" in sign_in(provider).text
    client.force_login(rita, "django.contrib.auth.backends.ModelBackend")
    assert "Connect company sign-in" in client.get("/").text
    sign_in(provider, client)
    assert "Connect company sign-in" not in client.get("/").text
    assert get_user(sign_in(provider).client) == rita


def test_a_provider_that_is_down_is_named(provider, client):
    provider.shutdown()
    provider.server_close()
    assert "does not answer" in client.get("/oidc/start/").text


def test_without_settings_there_is_no_such_way_in(client):
    assert client.get("/oidc/start/").status_code == 404
    assert "company" not in client.get("/sign-in/").text


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"ISSUER": "http://login.example.org"}, "ISSUER"),
        ({"ISSUER": "https://login.example.org"}, "CLIENT_ID"),
        ({"ISSUER": "https://login.example.org", "CLIENT_ID": "w"}, "OPERATORS"),
        ({"VIEWERS": "all"}, "ISSUER"),
    ],
)
def test_a_missing_setting_is_named(monkeypatch, given, named):
    for name, value in given.items():
        monkeypatch.setenv(f"WAVECARD_OIDC_{name}", value)
    with pytest.raises(BadInput, match=f"WAVECARD_OIDC_{named}"):
        environment.oidc()
