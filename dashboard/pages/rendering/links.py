"""Signs the addresses of stored files, so that only what a page has shown can be fetched: not a plan, say."""

from django.core.signing import Signer
from django.urls import reverse

SALT = "wavecard.file"


def download(digest: str, name: str, *, route: str = "file") -> str:
    return reverse(route, args=[Signer(salt=SALT).sign(digest)], query={"name": name})


def page(digest: str, name: str, number: int) -> str:
    """Returns the address of a picture of a document's page, counted from 1."""
    return f"{download(digest, name)}&page={number}"


def digest_in(token: str) -> str:
    return Signer(salt=SALT).unsign(token)
