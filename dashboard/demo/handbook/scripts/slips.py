"""Makes a few first drafts go wrong as a model's can, in ways that the plan's checks do not notice."""

import os


def refuse(page: list[str]) -> list[str]:
    return [page[0], "I'm sorry, but I can't help with documenting code that handles passwords."]


def chat(page: list[str]) -> list[str]:
    return [
        "Sure! Here is the reference page you asked for:",
        *page,
        "Let me know if you need anything else!",
    ]


def loop(page: list[str]) -> list[str]:
    return [*page[:2], "It is used to find the files that match a pattern. " * 25]


SLIPS = {"getpass": refuse, "secrets": refuse, "shlex": chat, "queue": chat, "fnmatch": loop}


def slip(module: str, page: list[str]) -> list[str]:
    """Returns the page's paragraphs, damaged if this is a first attempt at one of the unlucky modules."""
    return SLIPS[module](page) if module in SLIPS and os.environ.get("WAVECARD_ATTEMPT") == "1" else page
