"""Turns a group of flags into a check of the plan."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import regex

from coordination.screening import schemas
from coordination.screening.comparisons.languages import main_script
from coordination.screening.flags import Id, screen
from coordination.screening.kinds import KINDS
from coordination.screening.losses import CLASSES
from coordination.screening.measures import Measures
from coordination.screening.signs import SIGNS

Check = dict[str, Any]
Candidates = Iterator[tuple[Check, Callable[[Measures], bool]]]  # each with whether it fails an output

MOST = 0.75  # of the flagged outputs, which a check must fail to be worth offering
CHECKABLE = KINDS.keys() - {"unread-input", "duplicate"}  # a check sees one output, and not how it was made
LETTERS = {"Chinese": r"\p{Han}", "Japanese": r"[\p{Hiragana}\p{Katakana}]"}


def suggest_check(kind: str, measures: Mapping[Id, Measures], flagged: Collection[Id]) -> Check | None:
    """Returns a check that fails all or most of the flagged outputs, and none without a flag; or else None.

    It screens the step again, to leave the outputs that have other faults out of what is normal.
    """
    if not (bad := [measures[key] for key in flagged if key in measures]):
        return None
    suspects = {*flagged, *screen(measures)}
    normal = [m for key, m in measures.items() if key not in suspects and m.form]
    for check, fails in _candidates(kind, bad, normal):
        if sum(map(fails, bad)) >= MOST * len(bad) and not any(map(fails, normal)):
            return check
    return None


def _candidates(kind: str, bad: Sequence[Measures], normal: Sequence[Measures]) -> Candidates:
    if (sign := "copy" if kind == "unchanged" else kind) in SIGNS:
        yield {"avoids": [sign]}, lambda m: sign in m.signs and (sign != "copy" or m.source_length > 0)
    if kind == "empty":
        yield {"words": {"min": 1}}, lambda m: not m.length
    if not normal:
        return
    if kind in ("too-short", "too-long"):
        yield from _lengths("min" if kind == "too-short" else "max", bad, normal)
    if kind == "lost-parts":
        parts = sorted(set().union(*map(_lost, bad)).difference(*map(_lost, normal)))
        yield {"keeps": parts}, lambda m: m.source_length > 0 and not _lost(m).isdisjoint(parts)
    if kind in ("language", "unchanged") and (script := main_script(max(normal, key=lambda m: m.size))):
        pattern = LETTERS.get(script, rf"\p{{{script}}}")
        if script != "Latin" and _is_pattern(pattern):
            yield {"matches": pattern}, lambda m: script not in m.scripts
    if (kind.startswith("field-") or kind == "chat") and all(m.one_object for m in normal):
        schema, fails = schemas.learn(kind, bad, normal)
        yield {"schema": schema}, fails


def _lengths(side: str, bad: Sequence[Measures], normal: Sequence[Measures]) -> Candidates:
    if all(m.source_length for m in [*bad, *normal]):
        yield from _limit("length_ratio", side, lambda m: m.length / m.source_length, bad, normal)
    if all(m.tokens for m in [*bad, *normal]):
        yield from _limit("words", side, lambda m: m.tokens, bad, normal)


def _limit(
    key: str,
    side: str,
    value: Callable[[Measures], float],
    bad: Sequence[Measures],
    normal: Sequence[Measures],
) -> Candidates:
    """Yields a limit halfway between the normal outputs and the nearest flagged one beyond them."""
    sign = 1 if side == "max" else -1
    edge = max(sign * value(m) for m in normal)
    if beyond := [found for m in bad if (found := sign * value(m)) > edge]:
        limit = schemas.between(sign * edge, sign * min(beyond))
        if key == "words":
            limit = math.floor(limit) if side == "max" else math.ceil(limit)
        yield {key: {side: limit}}, lambda m: sign * value(m) > sign * limit


def _lost(m: Measures) -> set[str]:
    return {CLASSES[name].check for name, (_, lost, _) in m.parts.items() if lost} - {""}


def _is_pattern(pattern: str) -> bool:
    try:
        return bool(regex.compile(pattern))
    except regex.error:
        return False
