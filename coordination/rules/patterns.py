"""Regular expressions and JSON Schemas, as both the plan's validation and the checker read them."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from unicodedata import is_normalized, normalize

from coordination.rules.decoding import decode
from coordination.rules.text import quote, storable, with_lf

if TYPE_CHECKING:
    import regex

MOST_REPEATS = 1_000_000  # compiling unrolls the least number of repeats, at hundreds of bytes each
LEAST_REPEATS = re.compile(r"(?<!\\)\{(\d+)(?:,\d*)?\}")
ESCAPES = re.compile(r"\\\\|((?:\\u(?!00[0-7])[0-9a-fA-F]{4})+)")  # a backslash, or what ASCII lacks

NOWHERE = r"\A(?![\s\S]*?(?:"  # with a pattern and "))"


def compile_pattern(pattern: str, *, by_line: bool = False) -> "regex.Pattern[str]":
    r"""Compiles a pattern, or raises ValueError. Unlike `re`, `regex` has timeouts and \p{L}."""
    import regex

    try:
        if any(int(count) > MOST_REPEATS for count in LEAST_REPEATS.findall(pattern)):
            raise ValueError(f"it asks for over {MOST_REPEATS:,} repeats")
        return regex.compile(pattern, regex.MULTILINE if by_line else 0)
    except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
        raise ValueError(f"{quote(pattern)} is not a regular expression: {error}") from None


def load_schema(data: bytes) -> Any:
    """Parses a schema's file, in any encoding. Raises ValueError."""
    return json.loads(_schema_text(data))


@lru_cache(maxsize=64)  # every attempt of a step asks for the same file
def _schema_text(data: bytes) -> str:
    return decode(data).text


def check_schema_patterns(kind: Any, schema: Any) -> None:
    """Raises ValueError unless the checker can run every pattern of a schema of this validator class."""
    parts = list(_subschemas(kind, schema))
    of_values = [part["pattern"] for part in parts if "pattern" in part]
    of_names = [pattern for part in parts for pattern in part.get("patternProperties", ())]
    for pattern in of_values + of_names:
        compile_pattern(pattern)
    if any("unevaluatedProperties" in part for part in parts):  # jsonschema works that out with `re`
        for pattern in of_names:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(
                    f"{quote(pattern)} cannot be used with unevaluatedProperties: {error}. "
                    "Use additionalProperties"
                ) from None


def _subschemas(kind: Any, schema: Any) -> Iterator[dict[str, Any]]:
    from referencing.jsonschema import specification_with

    dialect, pending = specification_with(kind.ID_OF(kind.META_SCHEMA) or ""), [schema]
    while pending:
        if isinstance(part := pending.pop(), dict):
            yield part
            pending += dialect.subresources_of(part)


def searched_for(wanted: str, text: str) -> str:
    """Returns the text in which to look for a passage or a pattern.

    It has LF, unless that asks about CR. If that has a letter such as é, JSON's escapes are letters too,
    and so is an e with a separate accent, as macOS and some PDFs spell it.
    """
    if not wanted.isascii() and text.lstrip().startswith(("{", "[")):
        text = ESCAPES.sub(
            lambda found: storable(json.loads(f'"{found[1]}"')) if found[1] else found[0], text
        )
    if is_normalized("NFC", wanted) and not is_normalized("NFD", wanted):
        text = normalize("NFC", text)
    if "\r" not in text or any(spelling in wanted.lower() for spelling in ("\r", r"\r", r"\x0d", r"\u000d")):
        return text
    return with_lf(text)


def forbidding(pattern: str) -> str:
    """Returns a pattern that is found only in a text where this one is not."""
    return f"{NOWHERE}{pattern}))"


def forbidden_by(pattern: str) -> str | None:
    """Returns what a pattern from `forbidding` forbids, and None for any other pattern."""
    inner = pattern.removeprefix(NOWHERE).removesuffix("))")
    if forbidding(inner) != pattern:
        return None
    try:
        compile_pattern(inner)
    except ValueError:  # the brackets at the two ends were no pair
        return None
    return inner
