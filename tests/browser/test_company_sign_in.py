import pytest
from playwright.sync_api import expect

from coordination.models import User


@pytest.fixture
def sign_in(open_link, live_server, provider):
    def sign_in():
        page = open_link(f"{live_server.url}/static/wavecard.svg")
        page.goto(f"{live_server.url}/jobs/")
        page.get_by_role("link", name="Sign in with your company account").click()
        page.get_by_role("link", name="It is me").click()
        return page

    return sign_in


def test_a_person_comes_back_to_the_page_that_they_asked_for(sign_in, live_server):
    page = sign_in()
    page.wait_for_url(f"{live_server.url}/jobs/")
    expect(page.locator("body")).to_contain_text("rita")


@pytest.mark.parametrize(
    ("part", "wrong"), [("answer", "state"), ("claims", "iss"), ("claims", "aud")], ids=lambda name: name
)
def test_a_wrong_answer_signs_nobody_in(sign_in, provider, part, wrong):
    getattr(provider, part)[wrong] = "https://other.example.org"
    page = sign_in()
    expect(page.get_by_role("heading", name="You are not signed in")).to_be_visible()
    expect(page.locator("main")).to_contain_text(wrong)
    assert not User.objects.exists()
