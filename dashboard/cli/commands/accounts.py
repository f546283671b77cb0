"""`wavecard user`: accounts, their roles and their API tokens."""

import sys
from typing import Annotated

from typer import Argument, Option, Typer, prompt

from coordination.models import User
from dashboard.accounts import people, tokens
from dashboard.cli.options import Json
from dashboard.cli.terminal import say, say_json

app = Typer(help="Accounts, their roles and their API tokens.", no_args_is_help=True)

Name = Annotated[str, Argument(help="The account's name.")]
TokenName = Annotated[str, Option("--name", help="Tells an account's tokens apart.")]


@app.command()
def add(
    name: Name,
    role: Annotated[
        User.Role, Option(help="Viewers read, reviewers also answer, operators also steer and submit.")
    ] = User.Role.VIEWER,
    password: Annotated[bool, Option(help="Without one, it signs in by link or uses tokens.")] = True,
) -> None:
    """Add an account. Its password is asked for, or read from standard input."""
    user = people.add(name, role, _password() if password else None)
    say(f"Added {user}, with the role of {role}.")


@app.command("list")
def list_(as_json: Json = False) -> None:
    """List the accounts, and the names of their tokens."""
    users = User.objects.order_by("username").prefetch_related("tokens")
    if as_json:
        say_json({"users": list(map(_report, users))})
        return
    if not users:
        say("There are no accounts yet. Add one with `wavecard user add NAME`.")
    width = max((len(user.username) for user in users), default=0)
    for user in users:
        names = ", ".join(map(str, user.tokens.all()))
        remark = f"tokens: {names}" if names else "" if user.is_active else "disabled"
        say(f"{user.username:{width}}  {user.role:8}  {remark}".rstrip())


@app.command()
def role(name: Name, role: User.Role) -> None:
    """Change an account's role. It holds at once, for its browsers and its tokens."""
    people.change_role(user := people.find(name), role)
    say(f"{user} now has the role of {role}.")


@app.command()
def password(name: Name) -> None:
    """Set a password, asked for or read from standard input. This signs the account out."""
    people.change_password(user := people.active(name), _password())
    say(f"Set the password of {user}.")


@app.command()
def disable(name: Name) -> None:
    """Shut an account out. Its password, links and tokens end; its decisions stay."""
    people.disable(user := people.find(name))
    say(f"Disabled {user}.")


@app.command()
def enable(name: Name) -> None:
    """Let a disabled account in again."""
    people.enable(user := people.find(name))
    say(f"Enabled {user}. Give it a password with `wavecard user password {user}`.")


@app.command()
def token(name: Name, token_name: TokenName = "default") -> None:
    """Make an API token with the account's role, and print it. It cannot be shown again."""
    say(tokens.make(people.active(name), token_name))


@app.command()
def revoke(name: Name, token_name: TokenName = "default") -> None:
    """End an API token."""
    tokens.revoke(user := people.find(name), token_name)
    say(f"Revoked the token {token_name} of {user}.")


def _password() -> str:
    """Asks for a password, or reads it from standard input.

    It is never an argument, since every process on the machine can read those.
    """
    if sys.stdin.isatty():
        return str(prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.buffer.readline().decode(errors="surrogateescape").rstrip("\r\n")


def _report(user: User) -> dict[str, object]:
    return {
        "name": user.username,
        "role": user.role,
        "active": user.is_active,
        "password": user.has_usable_password(),
        "tokens": [token.name for token in user.tokens.all()],
    }
