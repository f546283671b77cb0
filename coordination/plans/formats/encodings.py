"""Decodes a plan or a table."""

from dataclasses import replace

from coordination.plans.errors import BadLine
from coordination.rules.decoding import Decoded, NotText, decode

SAVE_THE_PLAN = "Save the plan as UTF-8."
SET_ENCODING = "Save the file as UTF-8, or set encoding (such as cp1252, cp1250, mac_roman or shift_jis)."
WESTERN = "cp1252"  # as version 0.1.0 read such a table, whose orders must stay the same


def decode_plan(data: bytes) -> Decoded:
    return _decode(data, None, "", SAVE_THE_PLAN)


def decode_table(data: bytes, encoding: str | None) -> Decoded:
    return _decode(data, encoding, WESTERN, SET_ENCODING)


def doubts(table: Decoded) -> list[str]:
    """Returns a warning if a table's encoding is a guess."""
    advice = "If letters look wrong, set encoding, such as cp1250 (Czech, Polish), cp1254 or mac_roman."
    return [] if table.sure else [f"{table.doubt} {advice}"]


def _decode(data: bytes, encoding: str | None, usual: str, advice: str) -> Decoded:
    """Returns the text with plain line ends. `advice` ends the message of a refusal."""
    try:
        decoded = decode(data, encoding, usual=usual)
    except NotText as error:
        raise BadLine(f"{error} {advice}", error.line or 1) from None
    return replace(decoded, text=decoded.plain.removesuffix("\x1a"))  # DOS ends a file with this
