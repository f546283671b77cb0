"""Spells a text for searching, so that a plain comparison gives the same result on every database."""

import json
import re
import unicodedata
from collections.abc import Iterable

from coordination.rules.text import storable

ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+')


def fold(text: str) -> str:
    """Returns a text in one case and one Unicode form, with a single space for each run of white space."""
    return " ".join(unicodedata.normalize("NFC", storable(text).casefold()).split())


def searchable(texts: Iterable[str]) -> str:
    """Returns these files as one folded text. JSON with escapes is there twice: as written, and as meant."""
    forms = []
    for text in texts:
        forms.append(text)
        if "\\" in text and text.lstrip().startswith(("{", "[")):
            forms.append(ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text))
    return "\n".join(map(fold, forms))
