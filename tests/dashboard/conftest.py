import pytest
from django.test import Client

from coordination.models import User
from dashboard.accounts import people, tokens


@pytest.fixture(autouse=True)
def _quick_static_files(settings):
    settings.WHITENOISE_AUTOREFRESH = True  # or each client lists them all


def account(role):
    return User.objects.filter(username=role).first() or people.add(role, role, None)


def browser(role=None, **options):
    """Signed in to an account that is named after its role."""
    client = Client(**options)
    if role:
        client.force_login(account(role), "django.contrib.auth.backends.ModelBackend")
    return client


def program(role):
    user = account(role)
    secret = tokens.make(user, f"token {user.tokens.count()}")
    return Client(headers={"Authorization": f"Bearer {secret}"}, enforce_csrf_checks=True)
