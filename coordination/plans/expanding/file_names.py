"""The `filename` filter."""

import re
import unicodedata

import regex

from coordination.rules.files import digest

READABLE_BYTES, DIGEST_LENGTH = 80, 12


def file_name(value: object) -> str:
    """Returns a name that every system takes, and that no other value gets, even where case is ignored."""
    text = str(value)
    plain = unicodedata.normalize("NFKC", re.sub(r"^\w+://(www\.)?", "", text[:1000])).lower()
    words = "-".join(regex.findall(r"[\p{L}\p{M}\p{N}]+", plain))
    readable = words.encode()[:READABLE_BYTES].decode(errors="ignore")
    return f"{readable.rstrip('-')}-{digest(text.encode())[:DIGEST_LENGTH]}".lstrip("-")
