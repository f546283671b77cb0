import json

import pytest
from typer.testing import CliRunner

from coordination.errors import Refused
from coordination.models import User
from dashboard.accounts import tokens
from dashboard.cli.commands.accounts import app

PASSWORD = "a long way round"


def user(*arguments, stdin=""):
    return CliRunner().invoke(app, arguments, input=stdin, catch_exceptions=False).stdout


def test_an_account_is_added_changed_and_disabled(db):
    user("add", "editor", "--role", "reviewer", stdin=f" {PASSWORD} \n")
    assert User.objects.get().check_password(f" {PASSWORD} ")
    user("password", "editor", stdin=PASSWORD)
    user("role", "editor", "operator")
    secret = user("token", "editor", "--name", "ci").strip()
    assert tokens.holder(secret).check_password(PASSWORD)
    assert user("list") == "editor  operator  tokens: ci\n"
    user("revoke", "editor", "--name", "ci")
    assert tokens.holder(secret) is None
    user("disable", "editor")
    assert json.loads(user("list", "--json")) == {
        "users": [{"name": "editor", "role": "operator", "active": False, "password": False, "tokens": []}]
    }
    user("enable", "editor")
    assert User.objects.get().is_active


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (["add", "ci"], PASSWORD, "already an account"),
        (["add", "two words"], PASSWORD, "cannot name an account"),
        (["add", "Wavecard"], PASSWORD, "no person did"),
        (["add", "editor"], "", "too short"),
        (["add", "editor"], "password123", "too common"),
        (["add", "editor"], b"caf\xe9 au lait", "UTF-8"),
        (["role", "nobody", "operator"], "", "no account named"),
        (["token", "ci"], "", "already has a token"),
        (["revoke", "ci", "--name", "other"], "", "no token named"),
    ],
)
def test_a_bad_request_names_its_cause_and_changes_nothing(db, arguments, stdin, cause):
    user("add", "ci", "--no-password")
    user("token", "ci")
    before = user("list", "--json")
    with pytest.raises(Refused, match=cause):
        user(*arguments, stdin=stdin)
    assert user("list", "--json") == before


def test_the_command_reads_a_password_from_a_pipe(cli):
    cli("user", "add", "editor", stdin=f"{PASSWORD}\n")
    assert [(each["name"], each["password"]) for each in cli.json("user", "list")["users"]] == [
        ("editor", True)
    ]
