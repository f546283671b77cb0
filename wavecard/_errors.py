import re
from collections.abc import Mapping
from typing import Any


class Error(Exception):
    """Wavecard refused something, or could not be reached. The text names the cause."""


class NeedsConsent(Error):
    """A changed plan would redo or drop work that was paid for. Nothing was changed."""


def refusal(body: Mapping[str, Any]) -> Error:
    """Returns the exception for an error's body, as the API gives it."""
    if "redone" in body:
        changes = body["detail"].rpartition("\nNothing was changed.")[0]
        return NeedsConsent(f"{changes}\nNothing was changed. Agree with yes=True, or name steps in keep=.")
    return Error(body["detail"])


def with_keywords(text: str) -> str:
    """Returns what a command said, with the options that it advises as this package's keywords."""
    text = re.sub(r"(?<=\s)--unapproved(?=[ .])", "unapproved=True", text)
    return re.sub(r"(?<=\s)--(keep|name|step)\.$", r"\1=.", text, flags=re.MULTILINE)
