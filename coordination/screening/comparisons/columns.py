"""Flags JSON whose shape or values differ from its peers'. A column is one field of all the outputs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from coordination.rules.text import quote, some
from coordination.screening.comparisons.normal import Found, Peers, is_rare, others, sample
from coordination.screening.comparisons.values import Column, out_of_range, spellings
from coordination.screening.fields import Value
from coordination.screening.grounding import DATE, NUMERAL, sort_of
from coordination.screening.kinds import flag

BLANKS = {"", "[]", "{}", "-", "?", "n/a", "null", "tbd", "todo", "..."}
JSON = {"object": "a JSON object", "list": "a JSON list"}
RUNS = re.compile(r"(\d+)|[^\W\d_]+")


def documents(peers: Peers) -> Found:
    """Flags an output that is not JSON where its peers are, or that has other fields."""
    forms = Counter(m.form for m in peers.values())
    usual, count = forms.most_common(1)[0]
    if usual in JSON and is_rare(len(peers) - count, len(peers), 0.35):
        for key, m in peers.items():
            if m.form != usual:
                what = JSON.get(m.form, "not valid JSON")
                subject = others(count, len(peers) - 1)
                yield key, flag("field-shape", f"It is {what}; {subject} are {JSON[usual]}.", 1)
    objects = {key: m.fields for key, m in peers.items() if m.form == "object"}
    names = Counter(name for fields in objects.values() for name in fields)
    expected = {name for name, n in names.items() if is_rare(len(objects) - n, len(objects), 0.2)}
    odd = {name for name, n in names.items() if n <= len(objects) / 10 or n == 1}
    fixed = is_rare(sum(not odd.isdisjoint(fields) for fields in objects.values()), len(objects), 0.2)
    for key, fields in objects.items() if len(objects) > 2 else ():
        if lacking := sorted(expected - fields.keys()):
            subject = others(names[lacking[0]], len(objects) - 1)
            yield key, flag("field-shape", f"It lacks {some(map(quote, lacking), 3)}, unlike {subject}.", 0.7)
        elif fixed and (extra := sorted(odd & fields.keys())):
            subject = others(len(objects) - names[extra[0]], len(objects) - 1)
            yield key, flag("field-shape", f"It has the field {quote(extra[0])}, unlike {subject}.", 0)


def columns(peers: Peers) -> Found:
    """Flags single values. A value gets the first flag that applies to it."""
    table: dict[str, Column] = defaultdict(dict)
    for key, m in peers.items():
        for name, value in m.fields.items():
            table[name][key] = value
    for name, column in table.items():
        if len(column) < 3:
            continue
        filled = {key: value for key, value in column.items() if not _is_blank(value)}
        seen = set()
        for key, found in _column(name, column, filled, peers):
            if key not in seen:
                seen.add(key)
                yield key, found


def _column(name: str, column: Column, filled: Column, peers: Peers) -> Found:
    yield from _blanks(name, column, filled, peers)
    types = {key: "a list" if name in peers[key].lists else _type(value) for key, value in filled.items()}
    for key, usual, subject in _exceptions(types, 0.25):
        yield key, flag("field-shape", f"Its {quote(name)} is {types[key]}; for {subject} it is {usual}.")
    yield from out_of_range(name, filled)
    texts = {key: value for key, value in filled.items() if isinstance(value, str) and types[key] == "text"}
    yield from spellings(name, texts, peers)
    known = {text: _mask(text) for text in set(texts.values())}
    examples = {known[text]: text for text in texts.values()}
    masks = {key: known[text] for key, text in texts.items()}
    for key, usual, subject in _exceptions(masks, 0.2):
        if usual in ("9999-99-99", "9") or ("9" in usual and name in peers[key].absent):
            example = quote(examples[usual])
            why = f"Its {quote(name)} is {quote(texts[key])}; {subject} are written like {example}."
            yield key, flag("field-shape", why, 0.2)
    yield from _invented(name, filled, peers)


def _blanks(name: str, column: Column, filled: Column, peers: Peers) -> Found:
    """Flags blanks if they are very few, and up to a quarter unless the field looks optional."""
    blanks = [key for key in column if key not in filled]
    if not blanks or not is_rare(len(blanks), len(column), 0.25) or len(column) < 4:
        return
    share = len(blanks) / len(column)
    learnt = sample(list(filled), 200)
    sorts = {sort_of(str(filled[key])) for key in learnt}
    if DATE.fullmatch(str(filled[learnt[0]])):  # which the input may give in words
        sorts = {""}
    if (
        share > 0.04
        and "" not in sorts
        and sum(name in peers[key].absent for key in learnt) < len(learnt) / 4
    ):
        blanks = [
            key for key in blanks if not sorts.isdisjoint(peers[key].unused)
        ]  # the input has none to give
    elif share > (0.07 if name in peers[learnt[0]].lists else 0.2) and len(blanks) > 1:
        return
    why = f"Its {quote(name)} is blank; {others(len(filled), len(column) - 1)} have one."
    yield from ((key, flag("field-blank", why, 1 - 4 * share)) for key in blanks)


def _invented(name: str, filled: Column, peers: Peers) -> Found:
    absent = [key for key in filled if name in peers[key].absent]
    if not absent or not is_rare(len(absent), len(filled), 0.22) or len(filled) < 4:
        return
    # A label or a small number is often implied, as EUR is by "€" and 2 by "a pair".
    counts = Counter(filled.values())
    strict = is_rare(len(absent), len(filled), 0.1)
    subject = others(len(filled) - len(absent), len(filled) - 1)
    for key in absent:
        if strict or counts[filled[key]] < 3 or counts[filled[key]] < len(filled) / 20:
            why = f"Its {quote(name)} has {quote(peers[key].absent[name])}, which is not in its input"
            yield key, flag("field-invented", f"{why}; {subject} took theirs from their input.")


def _exceptions(classes: dict[int, str], share: float) -> Iterator[tuple[int, str, str]]:
    """Yields those that are not of the usual class, with that class and who has it."""
    for usual, count in Counter(classes.values()).most_common(1):
        if is_rare(len(classes) - count, len(classes), share):
            subject = others(count, len(classes) - 1)
            yield from ((key, usual, subject) for key, own in classes.items() if own != usual)


def _is_blank(value: Value) -> bool:
    return value is None or (isinstance(value, str) and value.strip().lower() in BLANKS)


def _type(value: Value) -> str:
    return "true or false" if isinstance(value, bool) else "text" if isinstance(value, str) else "a number"


def _mask(text: str) -> str:
    """Returns how a short value is written: "a-9" for INV-2041."""
    if len(text) > 40:
        return ""
    if DATE.fullmatch(text):
        return "9999-99-99"
    return "9" if NUMERAL.fullmatch(text) else RUNS.sub(lambda run: "9" if run[1] else "a", text)
