import re
import time
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.conf import settings
from django.contrib.auth import get_user
from django.db.models import F

from coordination.errors import NotFound, Refused
from coordination.models import User
from dashboard.accounts import links, people
from dashboard.accounts.links import owner_name, sign_in_link
from tests.dashboard.conftest import account, browser

pytestmark = pytest.mark.django_db
PASSWORD = "a long way round"


def who(client):
    return get_user(client).get_username()


def sign_in(password, name="reviewer", **extra):
    client = browser()
    return client, client.post("/sign-in/", {"username": name, "password": password}, **extra)


def test_a_link_signs_in_the_owner_who_is_an_operator_without_a_password():
    client = browser()
    assert client.get(sign_in_link("", next="/jobs/a b/?x=1&y=ü")).url == "/jobs/a%20b/?x=1&y=%C3%BC"
    owner = User.objects.get()
    assert (who(client), owner.role, owner.has_usable_password()) == (owner_name(), "operator", False)


def test_a_used_link_says_how_to_get_another():
    link, other = sign_in_link(""), sign_in_link("")
    browser().get(link, follow=True)
    second = browser()
    response = second.get(link)
    assert (response.status_code, who(second)) == (403, "")
    assert f"wavecard login {owner_name()}<" in response.text
    second.get(other)
    assert who(second) == owner_name()


def test_an_expired_link_is_refused(monkeypatch):
    past = time.time() - links.LIFE.total_seconds() - 5
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: past)
        link = sign_in_link("")
    client = browser()
    assert (client.get(link).status_code, who(client)) == (403, "")


def test_a_link_cannot_be_turned_to_another_account():
    viewer, operator, client = account("viewer"), account("operator"), browser()
    link = sign_in_link("", "viewer").replace(f"/{viewer.pk}.", f"/{operator.pk}.")
    assert (client.get(link).status_code, who(client)) == (403, "")


def test_a_browser_that_is_signed_in_goes_on_and_keeps_its_forms_valid():
    client, link = browser(), sign_in_link("", next="/jobs/")
    client.get(link, follow=True)
    for again in (link, sign_in_link("", next="/jobs/")):
        response = client.get(again)
        assert (response.url, list(response.cookies)) == ("/jobs/", [])


def test_a_preview_by_head_does_not_use_a_link_up():
    link = sign_in_link("")
    assert browser().head(link).status_code == 405
    assert browser().get(link).status_code == 302


CHROME = "Mozilla/5.0 (X11; Linux x86_64) Chrome/130.0"
CLICK = {"User-Agent": CHROME, "Sec-Fetch-Mode": "navigate", "Host": "127.0.0.1:8400"}


@pytest.mark.parametrize(
    "headers",
    [
        {"User-Agent": "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)"},
        {"User-Agent": "WhatsApp/2"},
        CLICK | {"User-Agent": "Mozilla/5.0 (Macintosh) facebookexternalhit/1.1 Facebot Twitterbot/1.0"},
        {"User-Agent": CHROME, "Host": "127.0.0.1:8400"},
        CLICK | {"Host": "testserver"},
        CLICK | {"Sec-Purpose": "prefetch"},
        CLICK | {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_what_may_be_a_preview_gets_a_button_and_no_cookie(headers):
    link, preview = sign_in_link("", account("viewer").username, "/jobs/"), browser(headers=headers)
    response = preview.get(link, follow=True)
    assert ("Sign in as viewer" in response.text, list(preview.cookies)) == (True, [])
    person = browser(enforce_csrf_checks=True)
    assert (person.post(link).url, who(person)) == ("/jobs/", "viewer")
    assert browser().post(link).status_code == 403


def test_a_browser_on_loopback_needs_no_button():
    link, client = sign_in_link("", next="/jobs/"), browser(headers=CLICK)
    assert (client.get(link).url, client.get("/jobs/").status_code) == ("/jobs/", 200)
    assert browser().get(link).status_code == 403


def test_of_two_fetches_of_a_link_only_the_first_whose_cookie_comes_back_gets_in():
    link, early, late = sign_in_link(""), browser(), browser()
    early.get(link)
    assert late.get(link, follow=True).redirect_chain == [("/", 302)]
    assert "Signed in as" not in early.get("/no-such-page/").text
    assert (early.get("/").status_code, late.get("/").status_code) == (302, 200)


def test_a_link_replaces_someone_elses_session_only_when_they_agree():
    link, client = sign_in_link("", account("operator").username), browser("viewer", enforce_csrf_checks=True)
    response = client.get(link)
    assert (response.status_code, "Stay viewer" in response.text) == (409, True)
    token = {"csrfmiddlewaretoken": response.context["csrf_token"]}
    for data in ({}, {"instead_of": "viewer"}, token | {"instead_of": "reviewer"}):
        client.post(link, data)
        assert who(client) == "viewer"
    client.post(link, token | {"instead_of": "viewer"})
    assert who(client) == "operator"


def test_a_post_from_another_site_signs_nobody_in():
    client = browser(headers={"Sec-Fetch-Site": "cross-site"})
    assert (client.post(sign_in_link("")).status_code, who(client)) == (200, "")


def test_a_used_link_does_not_pass_in_someone_elses_session():
    link = sign_in_link("", account("operator").username)
    browser().post(link)
    for address in (link, "/sign-in/cut-short/"):
        response = browser("viewer").get(address)
        assert (response.status_code, "You are still signed in as viewer" in response.text) == (403, True)


def test_enabling_an_account_or_a_new_password_revives_no_link():
    link = sign_in_link("", account("viewer").username)
    people.disable(account("viewer"))
    people.enable(account("viewer"))
    assert browser().get(link).status_code == 403
    link = sign_in_link("", "viewer")
    people.change_password(account("viewer"), PASSWORD)
    assert browser().get(link).status_code == 403
    assert browser().get(sign_in_link("", "viewer")).status_code == 302


def test_a_logged_link_is_refused_when_its_sender_is_unknown():
    response = browser().get(sign_in_link("", logged=True))
    assert (response.status_code, f"wavecard login {owner_name()}<" in response.text) == (403, True)


@pytest.mark.parametrize("target", ["https://example.org/", "//example.org", "/\\example.org", "a", "/a\nb"])
def test_a_link_leads_nowhere_but_here(target):
    assert browser().get(sign_in_link("", next=target)).url == "/"


def test_links_are_for_accounts_that_exist_and_are_active():
    link = sign_in_link("", account("viewer").username)
    people.disable(account("viewer"))
    assert browser().get(link).status_code == 403
    with pytest.raises(Refused, match="disabled"):
        sign_in_link("", "viewer")
    with pytest.raises(NotFound):
        sign_in_link("", "nobody")


@pytest.mark.parametrize(
    ("system", "owner"), [("wavecard", "owner"), ("plan", "owner"), ("LAB\\build user", "LAB-build-user")]
)
def test_the_owner_has_a_valid_name_that_is_not_wavecards_own(monkeypatch, system, owner):
    monkeypatch.setenv("LOGNAME", system)
    assert owner_name() == owner


def test_the_form_is_offered_only_once_someone_has_a_password():
    account("operator")
    assert 'type="password"' not in browser().get("/sign-in/").text
    people.add("reviewer", "reviewer", PASSWORD)
    assert 'type="password"' in browser().get("/sign-in/").text
    assert who(sign_in(PASSWORD)[0]) == "reviewer"


def test_wrong_passwords_lock_the_account_for_a_while_from_any_address():
    people.add("reviewer", "reviewer", PASSWORD)
    codes = [sign_in("wrong", REMOTE_ADDR=f"127.0.0.{n}")[1].status_code for n in range(1, 6)]
    assert codes == [200, 200, 200, 200, 429]
    client, response = sign_in(PASSWORD)
    assert (response.status_code, who(client)) == (429, "")
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert who(sign_in(PASSWORD)[0]) == "reviewer"


@pytest.mark.parametrize(("typed", "shown"), [("rita", "rita"), ("x; rm -rf ~", "NAME"), ("--help", "NAME")])
def test_the_lock_out_page_names_whose_link_to_ask_for(typed, shown):
    people.add("rita", "viewer", PASSWORD)
    *_, (_, response) = [sign_in("wrong", typed) for _ in range(5)]
    assert f">wavecard login {shown}<" in response.text
    assert ">wavecard login NAME<" in browser().get("/sign-in/").text


@pytest.mark.parametrize(("first", "second"), [("rita", "Rita"), ("Åsa", "åSA"), ("strauss", "Strauß")])
def test_names_that_differ_in_case_are_one_account(first, second):
    people.add(first, "viewer", PASSWORD)
    with pytest.raises(Refused, match=f"already an account named {first}"):
        people.add(second, "operator", None)
    assert who(sign_in(PASSWORD, second)[0]) == first
    assert [sign_in("wrong", name)[1].status_code for name in [first, second] * 3][3:] == [200, 429, 429]


def test_the_owner_is_not_added_beside_a_name_that_differs_in_case(monkeypatch):
    monkeypatch.setenv("LOGNAME", "Viewer")
    assert account("viewer") == links.owner() == User.objects.get()


def test_two_stored_names_that_differ_in_case_each_get_in_as_themselves():
    for name in ("rita", "Rita"):
        User.objects.create_user(name, password=f"{PASSWORD} {name}")
    for name, other in (("rita", "Rita"), ("Rita", "rita")):
        client = browser()
        client.post(sign_in_link("", name))
        assert who(client) == who(sign_in(f"{PASSWORD} {name}", name)[0]) == name
        assert who(sign_in(f"{PASSWORD} {name}", other)[0]) == ""
    assert who(sign_in(f"{PASSWORD} rita", "RITA")[0]) == ""
    with pytest.raises(NotFound):
        people.find("RITA")


def test_the_menu_leads_to_a_change_of_password_that_keeps_only_this_browser():
    people.add("reviewer", "reviewer", PASSWORD)
    (here, _), (there, _) = sign_in(PASSWORD), sign_in(PASSWORD)
    url = re.search(r'href="([^"]+)">Change password<', here.get("/").text)[1]
    new = dict.fromkeys(["new_password1", "new_password2"], "another way round")
    assert "entered incorrectly" in here.post(url, new | {"old_password": "wrong"}).text
    assert "Your password is changed" in here.post(url, new | {"old_password": PASSWORD}, follow=True).text
    assert (who(here), who(there), who(sign_in("another way round")[0])) == ("reviewer", "", "reviewer")
    assert "wavecard user password viewer" in browser("viewer").get(url).text


def test_a_new_password_lifts_the_lock_and_signs_browsers_out():
    user = people.add("reviewer", "reviewer", PASSWORD)
    before, _ = sign_in(PASSWORD)
    for _ in range(5):
        sign_in("wrong")
    people.change_password(user, "another way round")
    assert (who(before), who(sign_in("another way round")[0])) == ("", "reviewer")


@pytest.mark.parametrize(
    ("name", "status"), [("x" * 300, 200), ("a\0b", 200), ("x" * 20_000, 413)], ids=["long", "nul", "huge"]
)
def test_an_impossible_name_is_turned_away(name, status):
    assert sign_in("wrong", name)[1].status_code == status
    assert not AccessAttempt.objects.exists()


def test_enabling_an_account_revives_none_of_its_browsers():
    client = browser("operator")
    people.disable(account("operator"))
    people.enable(account("operator"))
    assert client.get("/").status_code == 302


def test_signing_out_takes_a_post():
    client = browser("viewer")
    assert (client.get("/sign-out/").status_code, who(client)) == (405, "viewer")
    assert (client.post("/sign-out/").url, who(client)) == ("/sign-in/", "")


def test_a_poll_that_is_signed_out_is_not_redirected():
    response = browser().get("/", headers={"HX-Request": "true"})
    assert (response.status_code, response.content) == (401, b"")


def test_a_link_from_another_site_leads_on_without_replacing_cookies():
    response = browser().get("/jobs/", follow=True, headers={"Sec-Fetch-Site": "cross-site"})
    assert 'href="/jobs/"' in response.text
    assert not response.cookies


def test_cookies_are_strict_and_out_of_scripts_reach():
    cookies = browser().get(sign_in_link("")).cookies.values()
    assert [(cookie["samesite"], cookie["httponly"]) for cookie in cookies] == [("Strict", True)] * 2


@pytest.mark.parametrize(
    ("origin", "status"), [("http://127.0.0.1:9000", 403), ("http://127.0.0.1:8400", 302)]
)
def test_a_form_on_another_port_is_refused_even_with_the_csrf_cookie(origin, status):
    client = browser("operator", enforce_csrf_checks=True)
    client.cookies[settings.CSRF_COOKIE_NAME] = secret = "a" * 32
    headers = {"Host": "127.0.0.1:8400", "Origin": origin}
    assert client.post("/sign-out/", {"csrfmiddlewaretoken": secret}, headers=headers).status_code == status


def test_an_unknown_host_is_refused_with_the_setting_to_use():
    response = browser().get(sign_in_link(""), headers={"Host": "rebound.example"})
    assert response.status_code == 400
    assert "WAVECARD_URL" in response.text
